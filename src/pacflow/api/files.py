"""The user's own files: finding and showing them."""

from pacflow.api.outputs import require_harmless
from pacflow.data.classes import class_key, spellings
from pacflow.data.confinement import Confined
from pacflow.data.listing import Listed, Listing, list_images
from pacflow.data.naming import mapped, name_numbered_classes
from pacflow.errors import UserError
from pacflow.registry.lookup import registered_name
from pacflow.store.files import absolute
from pacflow.store.home import open_path, open_store


def confined_to(roots: list[str]) -> Confined:
    return Confined(open_store().files, [absolute(root) for root in roots])


def images_for(locations: list[str], output: str, reference: str) -> list[Listed]:
    """The images at these locations, once it is sure that a table about them can go to `output`."""
    listings = [list_images(open_store().files, absolute(location), "IMAGES") for location in locations]
    listed = list({file.uri: file for listing in listings for file in listing.images}.values())
    if output == "-":
        return listed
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


def thumbnail(content: bytes) -> bytes:
    from pacflow.evaluation.thumbnails import thumbnail_of_file

    return thumbnail_of_file(content)
