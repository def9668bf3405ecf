"""Lay out a task as a user would bring it, from two folders of class folders.

    tasks.py SOURCE TARGET TASK [--shots 3] [--seed 0] [--labeled LIST] [--skew] [--withhold 0.2]

TASK gets source/CLASS/, labeled/CLASS/, a flat unlabeled/ whose names say nothing, and truth.csv for scoring.
"""

import argparse
import csv
import random
import shutil
from collections.abc import Iterable
from pathlib import Path


def read_labels(table: Iterable[str]) -> dict[str, str]:
    return {Path(row["path"]).name: row["label"] for row in csv.DictReader(table)}


def accuracy(task: Path, predictions: str) -> float:
    """In %, of a table with the columns path and label."""
    truth, predicted = (read_labels(text.splitlines()) for text in ((task / "truth.csv").read_text(), predictions))
    return round(100 * sum(truth[name] == label for name, label in predicted.items()) / len(predicted), 1)


def images(task: Path) -> tuple[list[Path], list[Path], list[Path]]:
    """The source, labelled and unlabelled ones."""
    return sorted(task.glob("source/*/*")), sorted(task.glob("labeled/*/*")), sorted(task.glob("unlabeled/*"))


def write_labels(file: Path, rows: Iterable[tuple[object, str]]) -> None:
    with file.open("w", newline="") as table:
        csv.writer(table).writerows([("path", "label"), *rows])


def _copy(image: Path, to: Path) -> None:
    to.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(image, to)


def lay_out(args: argparse.Namespace) -> None:
    draws, classes = random.Random(args.seed), [sorted(folder.iterdir()) for folder in sorted(args.target.iterdir())]
    labeled = {image for own in classes for image in draws.sample(own, args.shots)}
    if args.labeled:  # a published list, each of whose lines starts with …/CLASS/FILE
        labeled = {
            args.target.joinpath(*line.split()[0].split("/")[-2:]) for line in args.labeled.read_text().splitlines()
        }
    rest = [[image for image in own if image not in labeled] for own in classes]
    if args.skew:
        rest.sort(key=len, reverse=True)
        rest = [
            draws.sample(own, min(len(own), round(len(rest[0]) / 9 ** (k / (len(rest) - 1)))))
            for k, own in enumerate(rest)
        ]
    others = [image for own in rest for image in own]
    draws.shuffle(others)

    args.task.mkdir(parents=True)
    for folder, chosen in ("source", args.source.glob("*/*")), ("labeled", labeled):
        for image in chosen:
            _copy(image, args.task / folder / image.parent.name / image.name)
    names = [f"{number:06}{image.suffix}" for number, image in enumerate(others)]
    for number, (name, image) in enumerate(zip(names, others, strict=True)):
        _copy(image, args.task / ("withheld" if number < args.withhold * len(others) else "unlabeled") / name)
    write_labels(args.task / "truth.csv", zip(names, (image.parent.name for image in others), strict=True))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in "source", "target", "task":
        parser.add_argument(name, type=Path)
    parser.add_argument("--shots", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--labeled", type=Path, help="a published list of the labelled images, in place of a draw")
    parser.add_argument("--skew", action="store_true", help="the largest class gets nine times the smallest's images")
    parser.add_argument("--withhold", type=float, default=0, help="the share of images that the run never sees")
    lay_out(parser.parse_args())
