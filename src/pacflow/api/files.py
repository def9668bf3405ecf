"""The user's own files: finding and showing them."""

import re
from typing import Any

from pacflow.api.outputs import require_harmless
from pacflow.data.classes import class_key, spellings
from pacflow.data.confinement import Confined
from pacflow.data.label_history import Label, LabelHistory
from pacflow.data.ledger import ModelFolder
from pacflow.data.listing import Listed, Listing, list_images
from pacflow.data.naming import mapped, name_numbered_classes
from pacflow.errors import UserError
from pacflow.registry.lookup import registered_name
from pacflow.store import layout
from pacflow.store.files import absolute
from pacflow.store.home import open_path, open_store


def confined_to(roots: list[str]) -> Confined:
    return Confined(open_store().files, [absolute(root) for root in roots])


def read_picture(files: Confined, uri: str) -> bytes:
    """Below the roots, or the store's own copy of a labelled image, whose file may have gone."""
    own = re.fullmatch(rf"{re.escape(layout.models(open_store()).uri)}/([^/]+)/[^/]+/([0-9a-f]+)\.image", uri)
    if not own:
        return files.read(uri)
    return LabelHistory(ModelFolder(open_store(), own[1])).copy_of(Label(own[2], None, "")).read()


def require_within(files: Confined, location: str) -> str:
    """A file, or a folder with all that is in it. Returns its whole path."""
    files.require(uri := absolute(location))
    for file in files.walk(uri):
        files.require(file.uri)
    return uri


def _listings(files: Confined | None, locations: list[str], what: str, *role: Any) -> list[Listing]:
    files, found = files or confined_to([]), []
    for location in map(absolute, locations):
        files.require(location)
        found.append(list_images(files, location, what, *role))
        for file in found[-1].images:
            files.require(file.uri)
    return found


def images_for(locations: list[str], output: str, reference: str, files: Confined | None = None) -> list[Listed]:
    """The images at these locations, once it is sure that a table about them can go to `output`."""
    listings = _listings(files, locations, "IMAGES")
    listed = list({file.uri: file for listing in listings for file in listing.images}.values())
    if output == "-":
        return listed
    read = [*locations, *(table for listing in listings for table in listing.tables), *(file.uri for file in listed)]
    name = registered_name(reference)
    require_harmless(output, name, read if name else [*read, *(file.uri for file in open_path(reference).walk())])
    return listed


def labeled_images(
    locations: list[str], what: str, role: str, classes: list[str], class_map: list[str], files: Confined | None = None
) -> Listing:
    """Those that have a label, which is spelt as in `classes` if it is one of them."""
    listings = _listings(files, locations, what, role)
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


def thumbnail(content: bytes, side: int | None = None) -> bytes:
    from pacflow.evaluation.thumbnails import thumbnail_of_file

    return thumbnail_of_file(content, side)
