"""Where each kind of thing lies in the store. No other module spells these paths."""

from typing import Any

from pacflow.store.path import StorePath, content_key

_SUMMARY = "result.json"


def pixels(store: StorePath) -> StorePath:
    """A folder of shards for each size."""
    return store / "pixels"


def features(store: StorePath) -> StorePath:
    """A folder of shards for each backbone and view."""
    return store / "features"


def thumbnails(store: StorePath) -> StorePath:
    """The shards of tiny copies by which near-duplicates are found."""
    return features(store) / content_key("thumbnails")


def listing(store: StorePath, location: str) -> StorePath:
    """The size, stamp, hash and intensity levels of each file of an input."""
    return store / "listings" / "v2" / f"{content_key(location)}.json"


def score(store: StorePath, key: str) -> StorePath:
    """Which of some images a version got right."""
    return store / "scores" / f"{key}.json"


def backbones(store: StorePath) -> StorePath:
    return store / "backbones"


def backbone(store: StorePath, weights_key: str) -> StorePath:
    return backbones(store) / f"{weights_key}.safetensors"


def starting_weights(store: StorePath, key: str) -> StorePath:
    """Says which of the backbones a hub's name, a file or a seed gave."""
    return backbones(store) / f"start-{key}.json"


def all_starting_weights(store: StorePath) -> list[StorePath]:
    return [file for file in backbones(store).children() if file.name.startswith("start-")]


def result(store: StorePath, kind: str, key: str) -> StorePath:
    return store / "results" / kind / key


def all_results(store: StorePath) -> list[StorePath]:
    return [folder for kind in (store / "results").children() for folder in kind.children()]


def snapshot(store: StorePath, key: str) -> StorePath:
    return result(store, "prepare", key)


def start(store: StorePath, key: str) -> StorePath:
    """A copy of a model that runs start from."""
    return result(store, "start", key)


def checkpoint(result: StorePath) -> StorePath:
    return result / "checkpoint.safetensors"


def summary(result: StorePath) -> StorePath:
    """Written last, so a result that has it is whole."""
    return result / _SUMMARY


def is_whole(result: StorePath) -> bool:
    return summary(result).exists()


def read_summary(result: StorePath) -> dict[str, Any]:
    return summary(result).read_json()


def identity(store: StorePath) -> StorePath:
    """Says which MLflow the store belongs with."""
    return store / "mlflow.json"


def runs(store: StorePath) -> StorePath:
    """A folder for each, whose files `RunRecord` names."""
    return store / "runs"


def active(store: StorePath) -> StorePath:
    """An empty file for each run whose ending the store or MLflow does not know yet."""
    return store / "active"


def job(store: StorePath, name: str) -> StorePath:
    """Says which run Kubeflow knows by this name."""
    return store / "jobs" / name


def repeat(store: StorePath, key: str) -> StorePath:
    """Says which run last had this very work to do."""
    return store / "repeats" / key


def starts(store: StorePath) -> StorePath:
    return store / "starts"


def last_start(store: StorePath, kind: str, request: dict[str, Any]) -> StorePath:
    """Says which run or Kubeflow job was last started with this request, whose values are text."""
    return starts(store) / content_key(kind, request)


def models(store: StorePath) -> StorePath:
    """A folder for each name, whose files `ModelFolder` names."""
    return store / "models"


def schedules(store: StorePath) -> StorePath:
    return store / "schedules"


def demo(store: StorePath) -> StorePath:
    return store / "demo"


def probe(store: StorePath, name: str) -> StorePath:
    """Where `doctor` tries whether the store can be written."""
    return store / "doctor" / name
