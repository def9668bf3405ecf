"""A home with one version of `shapes`, made once. Each test gets a copy, beside a copy of its images."""

import csv
import io
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from in_process import at_home, call, call_json
from samples import CLASSES, LEARNS, inputs, options, save, shape, write_task

from pacflow.data.snapshot import Snapshot
from pacflow.runs.record import RunRecord

# The shapes differ little, so by their looks many would count as frames of one video.
QUICK = LEARNS | {"method": "s+t", "train.steps": 60, "data.near_duplicates": False}
UNTRAINED = ("train.steps=1", "train.learning_rate=0", "train.head_learning_rate=1e-9")


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def write_table(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(records)
    return path


def snapshot_of(found):
    return Snapshot.load(RunRecord(found["folder"]).result_of("prepare"), with_answers=True)


@dataclass
class Project:
    root: Path

    @property
    def home(self):
        return self.root / "pacflow-home"

    @property
    def data(self):
        return self.root / "data"

    def arrive(self, seed):
        return [save(shape(name, seed, True), self.data / "unlabeled" / f"{name}-{seed}.png") for name in CLASSES]

    def label(self, labels, *flags):
        return call(
            "label", "shapes", write_table(self.root / "batch.csv", [("path", "label"), *labels.items()]), *flags
        )

    def added(self):
        return {Path(row["path"]): row["label"] for row in rows(call("labels", "shapes")) if row["origin"] == "added"}

    def retrain(self, *settings):
        return call_json("retrain", "--name=shapes", *(f"--set={setting}" for setting in settings))


@pytest.fixture(scope="session")
def first_project(tmp_path_factory):
    """It is moved away from where it was made, so that no copy can find the first one's files."""
    made = Project(tmp_path_factory.mktemp("first") / "made")
    with at_home(made.home):
        call("run", "--name=shapes", *options(QUICK | inputs(write_task(made.data), "test")))
    return made.root.rename(made.root.with_name("kept"))


@pytest.fixture
def project(first_project, tmp_path, monkeypatch):
    copy = Project(Path(shutil.copytree(first_project, tmp_path / "project")))
    monkeypatch.chdir(copy.root)
    with at_home(copy.home):
        yield copy
