"""Time and memory of a whole run as the number of images grows, at 345 classes.

    scale.py [--images 10000 100000] [--defaults]

The images are noisy 16 px patterns and the backbone a frozen `convnet`, so that what is timed is everything but the
backbone's pass, whose cost for each image is constant. --defaults runs `auto` instead, with its real networks.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from wall_time import timed


def write_task(root: Path, images: int, classes: int = 345) -> None:
    draws = np.random.default_rng(0)
    patterns = draws.integers(0, 200, (classes, 4, 4, 3)).repeat(4, axis=1).repeat(4, axis=2)
    for number in range(images):
        domain, label = "source" if number < images // 5 else "target", number % classes
        folder = root / domain / f"class {label}"
        folder.mkdir(parents=True, exist_ok=True)
        pixels = patterns[label] + draws.integers(0, 20 if domain == "source" else 55, (16, 16, 3))
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{number}.bmp")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--images", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--defaults", action="store_true")
    args = parser.parse_args()
    small = [] if args.defaults else ["--backbone=convnet", "--set=model.frozen=true", "--set=model.image_size=16"]
    for images in args.images:
        with tempfile.TemporaryDirectory() as scratch:
            write_task(Path(scratch), images)
            seconds, gigabytes = timed(
                Path(sys.executable).with_name("pacflow"),
                *("run", f"--source={scratch}/source", f"--target={scratch}/target", *small),
                f"--set=data.max_unlabeled={images}",
                home=f"{scratch}/home",
            )
        print(json.dumps({"images": images, "seconds": round(seconds), "gigabytes": round(gigabytes, 1)}), flush=True)
