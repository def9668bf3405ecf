from pathlib import Path

import pytest

from pacflow.config.auto import Sizes
from pacflow.config.presets import resolve
from pacflow.data.published import with_published_inputs
from pacflow.errors import UserError
from pacflow.store.files import Files

OFFICE = Path(__file__).parents[3] / "shared/data/office31"


def located(root, dataset, source, target, **more):
    data = {"dataset": dataset, "root": str(root), "source_domain": source, "target_domain": target, **more}
    return with_published_inputs(Files(), {"preset": "paper", "data": data})


@pytest.mark.skipif(not OFFICE.exists(), reason="Office-31 is not beside the checkout")
def test_published_lists_are_used_where_there_are_some():
    request = located(OFFICE, "office31", "Webcam", "amazon", shots=1)
    assert Path(request["data"]["unlabeled"]).name == "unlabeled_target_images_amazon_1.txt"
    assert Path(request["data"]["validation"]).name == "validation_target_images_amazon_3.txt"
    assert resolve(request, Sizes(9, 9, 9), 0)[0].train.steps == 10_000
    assert resolve(request | {"method": "cdac"}, Sizes(9, 9, 9), 0)[0].train.steps == 5000
    assert "labeled" not in located(OFFICE, "office31", "webcam", "amazon", shots=5)["data"]


def test_folders_are_split_where_there_are_none(tmp_path):
    for name in "Real World", "Clipart", "real":
        (tmp_path / name).mkdir()
    data = located(tmp_path, "office-home", "Real_World", "clipart")["data"]
    assert (Path(data["source"]).name, Path(data["target"]).name, data["validation_shots"]) == (
        "Real World",
        "Clipart",
        3,
    )
    assert located(tmp_path, "office-home", "Real", "Clipart", shots=0)["data"]["validation_shots"] == 0
    for dataset, source, message in (
        ("office-home", "Art", "neither a folder Art"),
        ("office-home", "Photo", "no domain 'Photo'"),
        ("domainnet", "real", "only from its published lists"),
    ):
        with pytest.raises(UserError, match=message):
            located(tmp_path, dataset, source, "clipart")
