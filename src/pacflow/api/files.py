"""The user's own files: finding, showing and writing them."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pacflow.config.settings import INPUTS, each_of
from pacflow.data.classes import class_key, spellings
from pacflow.data.columns import is_image
from pacflow.data.confinement import Confined
from pacflow.data.ledger import ModelFolder
from pacflow.data.listing import OWN_TABLES, Listed, Listing, list_images
from pacflow.data.naming import mapped, name_numbered_classes
from pacflow.errors import UserError
from pacflow.registry.lookup import registered_name
from pacflow.store.files import absolute, real_path
from pacflow.store.home import after_move, home, open_path, open_store


def confined_to(roots: list[str]) -> Confined:
    return Confined(open_store().files, [absolute(root) for root in roots])


def images_for(locations: list[str], output: str, reference: str) -> list[Listed]:
    """The images at these locations, once it is sure that a table about them can go to `output`."""
    listings = [list_images(open_store().files, absolute(location), "IMAGES") for location in locations]
    listed = list({file.uri: file for listing in listings for file in listing.images}.values())
    read = [*locations, *(table for listing in listings for table in listing.tables), *(file.uri for file in listed)]
    name = registered_name(reference)
    require_harmless(output, name, read if name else [*read, *(file.uri for file in open_path(reference).walk())])
    return listed


def labeled_images(locations: list[str], what: str, role: str, classes: list[str], class_map: list[str]) -> Listing:
    """Those that have a label, which is spelt as in `classes` if it is one of them."""
    listings = [list_images(open_store().files, absolute(location), what, role) for location in locations]
    name_numbered_classes(listings, classes)
    listed = mapped(
        list({file.uri: file for each in listings for file in each.images if file.label}.values()), class_map
    )
    if not listed:
        raise UserError(f"{what} {locations[0]} has no labels. Give class folders, or a CSV with path and label.")
    spelling = spellings([*classes, *(file.label or "" for file in listed)])
    return Listing(
        [file._replace(label=spelling[class_key(file.label or "")]) for file in listed],
        [table for each in listings for table in each.tables],
        notices=[notice for each in listings for notice in each.notices],
        cells={uri: cells for each in listings for uri, cells in each.cells.items()},
    )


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


def thumbnail(content: bytes) -> bytes:
    from pacflow.evaluation.thumbnails import thumbnail_of_file

    return thumbnail_of_file(content)
