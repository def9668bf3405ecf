"""Writing the user's output files, and never over an input."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pacflow.config.settings import INPUTS, each_of
from pacflow.data.columns import is_image
from pacflow.data.ledger import ModelFolder
from pacflow.data.listing import OWN_TABLES
from pacflow.errors import UserError
from pacflow.store.files import absolute, real_path
from pacflow.store.home import after_move, home, open_path, open_store


def require_harmless(output: str, name: str | None, read: Iterable[str] = (), option: str = "--output") -> None:
    """Refuses an output that would replace what the command reads, the label files of the name, or pacflow's own."""
    if output == "-":
        return
    uri, store = absolute(output), open_store()
    if Path(uri).is_dir():
        raise UserError(f"{option} {output} is a folder. Name a file, such as predictions.csv.")
    if not store.files.stat(uri):
        return
    trained_from = ModelFolder(store, name).last_request().get("data", {}) if name else {}
    places = [after_move(each) for key in INPUTS for each in each_of(trained_from.get(key, []))]
    is_input = any(_is_same(uri, absolute(each)) for each in (*read, *places)) or (
        is_image(uri) and _is_in(uri, places)
    )
    if is_input or uri.rpartition("/")[2] in OWN_TABLES:
        raise UserError(f"{option} {output} is an input, which would be lost. Name another file.")
    if is_image(uri) and not option.endswith("picture"):
        raise UserError(f"{option} {output} is an image, which would be lost. Name another file.")
    if _is_in(uri, [store.uri, *(str(home() / each) for each in ("mlflow", "mlflow.db"))]):
        raise UserError(f"{option} {output} is one of pacflow's own files. Name another file.")


def _is_in(uri: str, places: list[str]) -> bool:
    return any(f"{real_path(uri)}/".startswith(f"{real_path(place)}/") for place in places)


def _is_same(uri: str, other: str) -> bool:
    with suppress(OSError):
        return uri == other or Path(uri).samefile(other)
    return False


def write_output(output: str, content: bytes) -> None:
    """`-` is standard output."""
    path = Path(absolute(output))
    if output in ("-", "/dev/stdout"):
        sys.stdout.buffer.write(content)
    elif path.is_block_device():
        raise UserError(f"{output} is a disk. Name a file.")
    elif path.exists() and not path.is_file():  # such as /dev/null, which must not be replaced
        path.write_bytes(content)
    else:
        open_path(real_path(absolute(output))).write(content)
