"""The paper's data sets."""

from typing import Literal, NamedTuple

DatasetName = Literal["office31", "office-home", "domainnet", "visda17"]


class Dataset(NamedTuple):
    domains: tuple[str, ...]  # as the published lists spell them
    lists: str  # the name of the folder that they are published in
    steps: int
    steps_by_method: dict[str, int]


DATASETS: dict[str, Dataset] = {
    "office31": Dataset(("amazon", "dslr", "webcam"), "office", 10_000, {"cdac": 5000}),
    "office-home": Dataset(("Art", "Clipart", "Product", "Real"), "office_home", 10_000, {"cdac": 20_000}),
    "domainnet": Dataset(("clipart", "painting", "real", "sketch"), "multi", 50_000, {"ape": 70_000}),
    "visda17": Dataset(("train", "validation"), "visda17", 50_000, {}),
}
