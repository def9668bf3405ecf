"""What retraining costs, through the command.

    retraining.py new-images TASK MORE   a first run; one with a tenth more images, from MORE; one with nothing new
    retraining.py stream                 30 days of a stream past data.max_unlabeled: patterns, stored at 224 px

TASK holds the folders source, labeled and unlabeled.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image
from wall_time import timed

PACFLOW = Path(sys.executable).with_name("pacflow")


def new_images(task: Path, more: Path, scratch: Path) -> None:
    known = [path for name in ("source", "labeled", "unlabeled") for path in (task / name).rglob("*.*")]
    others = sorted(more.rglob("*.*"))
    pool = Path(shutil.copytree(task / "unlabeled", scratch / "unlabeled"))
    inputs = [f"--source={task / 'source'}", f"--labeled={task / 'labeled'}", f"--unlabeled={pool}"]
    for day, arriving in ("first", []), ("a tenth more", others[: len(known) // 10]), ("nothing new", []):
        for number, path in enumerate(arriving):
            shutil.copy(path, pool / f"new-{number}{path.suffix}")
        seconds, _ = timed(PACFLOW, "retrain", *inputs, home=f"{scratch}/home")
        print(json.dumps({"day": day, "new": len(arriving), "seconds": round(seconds, 1)}), flush=True)


def _megabytes(folder: Path) -> float:
    sizes = {status.st_ino: status.st_size for status in map(Path.stat, folder.rglob("*"))}  # a hard link counts once
    return round(sum(sizes.values()) / 1e6, 1)


def stream(scratch: Path, daily: int, days: int) -> None:
    draws = np.random.default_rng(0)
    patterns = draws.integers(0, 200, (10, 4, 4, 3)).repeat(4, axis=1).repeat(4, axis=2)

    def write(folder: Path, label: int, number: int, day: int) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray((patterns[label] + draws.integers(0, 55, (16, 16, 3))).astype(np.uint8)).save(
            path := folder / f"{number}.bmp"
        )
        os.utime(path, (time.time() - 86_400 * (days - day),) * 2)

    for number in range(30):
        write(scratch / "labeled" / str(number % 10), number % 10, number, 0)
    # As much pixel storage as under the default backbone, with none of its hours of arithmetic.
    settings = ["model.frozen=true", f"data.max_unlabeled={daily}", "model.stored_size=224"]
    options = [f"--labeled={scratch}/labeled", f"--unlabeled={scratch}/stream", "--backbone=convnet"]
    for day in range(1, days + 1):
        for number in range(daily):
            write(scratch / "stream" / str(day), number % 10, number, day)
        seconds, _ = timed(
            PACFLOW, "retrain", *options, *(f"--set={text}" for text in settings), home=f"{scratch}/home"
        )
        sizes = {part: _megabytes(scratch / "home" / part) for part in (".", "store/pixels", "store/runs", "mlflow")}
        print(json.dumps({"day": day, "seconds": round(seconds, 1), "megabytes": sizes}), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["new-images", "stream"])
    parser.add_argument("task", type=Path, nargs="?")
    parser.add_argument("more", type=Path, nargs="?")
    parser.add_argument("--daily", type=int, default=20_000, help="images a day, and the cap")
    parser.add_argument("--days", type=int, default=30)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if args.what == "stream":
            stream(Path(folder), args.daily, args.days)
        else:
            new_images(args.task, args.more, Path(folder))
