"""The demo's task: from digits rendered in printed fonts to the handwritten digits that scikit-learn ships.

Those are the test part of "Optical Recognition of Handwritten Digits" (Alpaydin and Kaynak, 1998; UCI, CC BY 4.0).
"""

import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw, ImageFont

from pacflow.errors import UserError
from pacflow.store import layout
from pacflow.store.home import home, open_path, open_store
from pacflow.store.path import StorePath

_FONTS = ("DejaVuSans", "DejaVuSans-Bold", "DejaVuSansMono", "DejaVuSerif", "DejaVuSerif-Bold", "STIXGeneral", "cmtt10")
_PER_FONT = 8
_SIDE = 32
_TUTORIAL = {"few-handwritten": 3, "more-labels": 10, "test": 40}  # images of each digit
_SETTINGS = {
    "name": "digits",
    "preset": "paper",
    "model.backbone": "convnet",
    "model.image_size": 16,
    "augment.flip": False,
    "augment.color": False,
    "augment.cutout": 0.25,
    "pretrain.steps": 200,
    "pretrain.learning_rate": 0.01,
    "train.steps": 700,
    "train.learning_rate": 0.01,
    "train.schedule": "cosine",
}


def demo_folder(shared: bool) -> StorePath:
    return layout.demo(open_store()) if shared else open_path(str(home() / "demo"))


def demo_options(shared: bool = False) -> dict[str, Any]:
    """A cluster needs the images `shared`, in the store."""
    folder, place = home() / "demo", demo_folder(shared)
    if not (folder / ".whole").exists():
        _write_printed(folder / "printed")
        _write_handwritten(folder / "handwritten")
        (folder / ".whole").touch()
    if not (place / ".whole").exists():
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(lambda path: (place / str(path.relative_to(folder))).upload(path), folder.rglob("*.png")))
        (place / ".whole").write(b"")
    return {**_SETTINGS, "data.source": (place / "printed").uri, "data.target": (place / "handwritten").uri}


def write_tutorial(folder: Path) -> None:
    """The same images, in the folders that a user would have."""
    if folder.exists():
        raise UserError(f"{folder} exists already. Name a new folder.")
    _write_printed(folder / "printed")
    _write_handwritten(whole := folder / "all")
    for digit in whole.iterdir():
        images = iter(sorted(digit.iterdir()))
        parts = {f"{name}/{digit.name}": list(islice(images, count)) for name, count in _TUTORIAL.items()}
        for name, paths in (parts | {"handwritten": list(images)}).items():
            (folder / name).mkdir(parents=True, exist_ok=True)
            for path in paths:
                path.rename(folder / name / path.name)
    shutil.rmtree(whole)


def _save(image: Image.Image, folder: Path, digit: int, name: str) -> None:
    (folder / str(digit)).mkdir(parents=True, exist_ok=True)
    image.resize((_SIDE, _SIDE), Image.Resampling.BICUBIC).save(folder / str(digit) / f"{name}.png")


def _write_printed(folder: Path) -> None:
    import matplotlib

    draws = random.Random(0)
    for name in _FONTS:
        font = ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts", "ttf", f"{name}.ttf"), 64)
        for digit in range(10):
            for copy in range(_PER_FONT):
                page = Image.new("L", (128, 128))
                ImageDraw.Draw(page).text((64, 64), str(digit), 255, font, "mm", stroke_width=draws.randint(0, 2))
                page = page.rotate(draws.uniform(-10, 10), Image.Resampling.BICUBIC)
                left, top, right, bottom = page.getbbox() or (0, 0, 128, 128)
                middle, half = (left + right) / 2, (bottom - top) * draws.uniform(0.5, 0.6)
                _save(page.crop((middle - half, top, middle + half, bottom)), folder, digit, f"{name}-{copy}")


def _write_handwritten(folder: Path) -> None:
    from sklearn.datasets import load_digits

    digits = load_digits()
    for number, (pixels, digit) in enumerate(zip(digits.images, digits.target, strict=True)):
        _save(Image.fromarray((pixels * 255 / 16).astype("uint8")), folder, digit, f"{number:04}")
