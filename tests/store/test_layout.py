import re

from samples import CHECKOUT


def test_no_other_module_spells_a_path_below_the_store():
    sources = {
        path.name: path.read_text() for path in CHECKOUT.glob("src/pacflow/**/*.py") if "store /" in path.read_text()
    }
    assert [name for name, text in sources.items() if re.search(r'store / f?"', text)] == ["layout.py"]
