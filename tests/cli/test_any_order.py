"""Whatever people do to a name, in whatever order, nothing is lost."""

import hashlib
import shutil
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from unittest.mock import patch

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test
from in_process import at_home, call
from samples import CLASSES, save, shape
from trained import Project, rows, snapshot_of

from pacflow.api import runs
from pacflow.errors import RunError, UserError
from pacflow.runs.record import RunRecord
from pacflow.steps import evaluate
from pacflow.store.home import open_store


def content(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


class Life(RuleBasedStateMachine):
    def __init__(self, first, scratch, done):
        super().__init__()
        self.project = Project(Path(shutil.copytree(first, Path(tempfile.mkdtemp(dir=scratch), "0"))))
        self.stack, self.done = ExitStack(), done
        self.stack.enter_context(at_home(self.project.home))
        self.labels, self.held, self.learnt, self.versions, self.count = {}, set(), set(), 1, 100

    def teardown(self):
        self.stack.close()

    def some_images(self, first, count):
        paths = sorted(self.project.data.glob("unlabeled/*"))
        return paths[first % len(paths) :: 5][:count]

    @rule(first=st.integers(0, 14), count=st.integers(2, 9))
    def label(self, first, count):
        labels = {path: path.name.partition("-")[0] for path in self.some_images(first, count)}
        self.project.label(labels)
        self.labels |= {content(path): label for path, label in labels.items()}
        self.done.add("label")

    @precondition(lambda self: self.labels)
    @rule(count=st.integers(1, 2))
    def withdraw(self, count):
        paths = list(self.project.added())[:count]
        self.project.label(dict.fromkeys(paths, ""), "--withdraw")
        for path in paths:
            del self.labels[content(path)]
        self.done.add("withdraw")

    @rule(first=st.integers(0, 14))
    def move_images_and_reuse_their_names(self, first):
        for path in self.some_images(first, 3):
            self.count += 1
            name = path.name.partition("-")[0]
            path.rename(
                path.with_name(f"{name}-moved {self.count}.png") if self.count % 2 else self.project.root / path.name
            )
            save(shape(name, self.count, True), path)
        self.done.add("move")

    @rule()
    def move_everything(self):
        self.stack.close()
        self.count += 1
        self.project = Project(self.project.root.rename(self.project.root.with_name(str(self.count))))
        self.stack.enter_context(at_home(self.project.home))

    @rule()
    def retrain(self):
        found = self.project.retrain("train.steps=5", "data.holdout_after=2", "data.holdout_share=0.5")
        if found["status"] == "finished":
            snapshot = snapshot_of(found)
            self.versions = max(self.versions, int(found["model_uri"].rpartition("/")[2]))
            self.held |= set(snapshot.images("holdout"))
            self.learnt |= set(snapshot.images("source", "labeled"))
            assert not self.held & {*self.learnt, *snapshot.images("unlabeled")}
            used = {entry.image: entry.label for entry in snapshot.of("labeled", "holdout")}
            assert (self.labels.items() <= used.items(), len(used)) == (True, len(self.labels) + 2 * len(CLASSES))
            self.done.add("holdout" if self.held else "retrain")

    @rule()
    def stop(self):
        def stopping(*_):
            runs.stop(RunRecord((open_store() / "runs").children()[-1].uri))
            raise SystemExit(1)

        before = call("labels", "shapes"), call("compare", "shapes", "--csv=-")
        with patch.object(evaluate, "evaluate", stopping), suppress(RunError):
            self.project.retrain("train.steps=2", "data.holdout_after=1", "data.holdout_share=0.9")
        assert (call("labels", "shapes"), call("compare", "shapes", "--csv=-")) == before
        self.done.add("stop")

    @rule(back=st.integers(0, 2))
    def promote(self, back):
        call("promote", "shapes", max(1, self.versions - back))
        self.done.add("promote")

    @rule()
    def rollback(self):
        with suppress(UserError):  # there may be no earlier champion
            call("rollback", "shapes")
        self.done.add("rollback")

    @rule()
    def gc(self):
        call("gc", "--keep=1", "--yes")
        self.done.add("gc")

    @invariant()
    def no_label_is_lost(self):
        assert {content(path): label for path, label in self.project.added().items()} == self.labels

    @invariant()
    def the_champion_loads(self):
        assert rows(call("predict", "shapes", self.project.data / "test/triangle/5.png"))[0]["label"] in CLASSES


def test_no_label_is_lost_no_holdout_image_trains_and_the_champion_loads(first_project, tmp_path):
    done = set()
    limits = settings(
        max_examples=6, stateful_step_count=22, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
    )
    run_state_machine_as_test(lambda: Life(first_project, tmp_path, done), settings=limits)
    assert done >= {"label", "withdraw", "move", "holdout", "stop", "promote", "rollback", "gc"}
