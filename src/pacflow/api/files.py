"""The user's own files: finding, showing and writing them."""

import sys
from pathlib import Path

from pacflow.data.confinement import Confined
from pacflow.data.listing import Listed, list_images
from pacflow.errors import UserError
from pacflow.store.files import absolute
from pacflow.store.home import open_path, open_store


def confined_to(roots: list[str]) -> Confined:
    return Confined(open_store().files, [absolute(root) for root in roots])


def images_for(images: str, output: str) -> list[Listed]:
    """The images at a location, once it is sure that a table about them can go to `output`."""
    if Path(output).is_dir():
        raise UserError(f"--output {output} is a folder. Name a file, such as predictions.csv.")
    if absolute(output) == absolute(images):
        raise UserError(f"--output {output} is the input itself. Name another file.")
    return list_images(open_store().files, absolute(images), "IMAGES")


def write_output(output: str, content: bytes) -> None:
    """`-` is standard output."""
    if output == "-":
        sys.stdout.buffer.write(content)
    else:
        open_path(output).write(content)


def thumbnail(content: bytes) -> bytes:
    from pacflow.evaluation.thumbnails import thumbnail_of_file

    return thumbnail_of_file(content)
