"""Images a second that `prepare` reads, hashes, decodes and stores, beside Pillow's open-and-resize.

    decoding.py FOLDER

FOLDER holds small JPEG photos. The 12-megapixel ones are mosaics of them.
"""

import argparse
import json
import os
import tempfile
import time
from multiprocessing import Pool
from pathlib import Path

from PIL import Image

from pacflow.data.listing import list_images
from pacflow.data.packing import pack
from pacflow.data.shards import Decoding
from pacflow.store.files import Files
from pacflow.store.path import StorePath

SIDE, TILE = 256, 250


def open_and_resize(path: str) -> None:
    Image.open(path).convert("RGB").resize((SIDE, SIDE), Image.Resampling.BILINEAR)


def write_mosaics(paths: list[Path], folder: Path) -> None:
    mosaic = Image.new("RGB", (16 * TILE, 12 * TILE))
    for number in range(192 + 60):
        tile = Image.open(paths[number * 7 % len(paths)]).resize((TILE, TILE))
        mosaic.paste(tile, (number % 16 * TILE, number // 16 % 12 * TILE))
        if number >= 192:
            mosaic.save(folder / f"{number}.jpg", quality=92)


def rates(folder: Path) -> dict[str, int]:
    listed = list_images(Files(), str(folder), "FOLDER").images
    paths, found = [file.uri for file in listed], {}
    with tempfile.TemporaryDirectory() as scratch, Pool(len(os.sched_getaffinity(0))) as pool:
        store = StorePath(Files(), scratch)
        pool.map(open_and_resize, paths[:32])  # so that its processes have started
        for name, work in {
            "pillow_loop": lambda: list(map(open_and_resize, paths)),
            "pillow_process_a_core": lambda: pool.map(open_and_resize, paths),
            "pacflow": lambda: pack(store, Decoding(SIDE), str(folder), listed),
        }.items():
            started = time.perf_counter()
            work()
            found[name] = round(len(paths) / (time.perf_counter() - started))
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    small = parser.parse_args().folder.absolute()
    with tempfile.TemporaryDirectory() as large:
        write_mosaics(sorted(small.rglob("*.jpg")), Path(large))
        print(json.dumps({"small": rates(small), "12 megapixels": rates(Path(large))}))
