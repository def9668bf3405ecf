"""What a tree of folders says about the classes of its images."""

import re

_SPLITS = {
    "train": re.compile(r"train(ing)?"),
    "validation": re.compile(r"val|valid|validation|dev|eval"),
    "test": re.compile(r"test(ing)?"),
}
_NO_CLASS = ("no_label", "Unlabeled")  # where CVAT and Roboflow put the images that have none


def split_of(name: str) -> str | None:
    """`train`, `seg_train` and `train-00000-of-00002.parquet` are all the training split."""
    words = re.split(r"[\W_\d]+", name.casefold())
    return next((split for split, pattern in _SPLITS.items() if any(map(pattern.fullmatch, words))), None)


def classes_and_splits(folders: list[list[str]]) -> list[tuple[str | None, str | None]]:
    """For each image, given the folders that lead to it. Classes may lie below train/, val/ and test/."""
    level = _first_difference(folders)
    tops = {parts[level] for parts in folders if 0 <= level < len(parts)}
    splits = {split_of(name) for name in tops}
    below_train = {
        parts[level + 1] for parts in folders if len(parts) > level + 1 > 0 and split_of(parts[level]) == "train"
    }
    # A vehicle may be a train, and a cheque valid. Splits have classes below them, or no other folder beside them.
    if "train" not in splits or len(splits - {None}) < 2 or (None in splits and len(below_train) < 2):
        return [(name, None) for name in _classes(folders)]
    found: dict[int, tuple[str | None, str | None]] = {}
    for top in tops:
        rows = [row for row, parts in enumerate(folders) if parts[level : level + 1] == [top]]
        names = _classes([folders[row][level + 1 :] for row in rows])
        # All in one folder that train/ does not have, such as test/unknown/: that is no class.
        names = names if len(set(names)) > 1 or set(names) < below_train else [None] * len(rows)
        found |= {row: (name, split_of(top)) for row, name in zip(rows, names, strict=True)}
    return [found.get(row, (None, None)) for row in range(len(folders))]


def _first_difference(folders: list[list[str]]) -> int:
    level = 0
    while len({tuple(parts[: level + 1]) for parts in folders}) == 1 and len(folders[0]) > level:
        level += 1
    return level - all(len(parts) == level for parts in folders)  # all in one folder: a single class, or none


def _classes(folders: list[list[str]]) -> list[str | None]:
    """The first level at which the images differ, so a wrapper such as `images/` is passed over."""
    level = _first_difference(folders)
    return [parts[level] if 0 <= level < len(parts) and parts[level] not in _NO_CLASS else None for parts in folders]
