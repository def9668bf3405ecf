"""The work that the pretrain and train steps share."""

import json
import subprocess
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

from pacflow.config.cluster import Cluster
from pacflow.config.settings import Settings, Stage
from pacflow.data.folds import for_student
from pacflow.data.snapshot import Snapshot
from pacflow.errors import RunError
from pacflow.models.starting import starting_backbone
from pacflow.models.stored import StoredModel
from pacflow.runs.candidates import step_settings, weights_key
from pacflow.runs.step import VERSIONS, Step, keys
from pacflow.store import layout
from pacflow.store.home import open_path
from pacflow.store.path import StorePath
from pacflow.tracking.live_curve import LiveCurve

_SHOWN_POINTS = 60


@dataclass(frozen=True)
class Job:
    """One stage of training, in terms that can be handed to another process."""

    stage: Stage
    snapshot: str
    start: str = ""  # the previous stage's model, if there is one
    continues: bool = False  # with that model's head too
    left_out: list[str] = field(default_factory=list)  # images whose labels it goes without
    teacher: str = ""  # the model that it learns from, in place of the method

    def ingredients(self, step: Step) -> list[Any]:
        """Those that every kind of stage depends on."""
        settings = settings_of(step)
        sections = {"seed", "augment", self.stage}
        if settings.model.frozen and settings.adapts:
            sections.add("frozen")
        network = settings.model.model_dump(exclude={"weights"})  # the key stands for them, wherever their file lies
        weights = weights_key(step.run, settings)
        own = [settings.model_dump(include=sections), settings.data.intensity_range or []]
        return [VERSIONS[self.stage], weights, network, *own, keys(self.start), self.left_out]

    def result(self, step: Step, ingredients: list[Any], notes: Callable[[StorePath], dict[str, Any]]) -> StorePath:
        """`notes` is given the trained model, and says what to add to the account of it."""
        settings = settings_of(step)
        launches = settings.nodes > 1 or (settings.processes > 1 and settings.trains_backbone(self.stage))
        made = step.result(
            self.stage,
            [*self.ingredients(step), *ingredients],
            lambda output: (self._launch if launches else self.run)(step, output) | notes(output),
        )
        step.status.notices = layout.read_summary(made).get("notices", [])
        return made

    def run(self, step: Step, output: StorePath) -> dict[str, Any]:
        from pacflow.training.fitting import Fitting
        from pacflow.training.loop import Callbacks

        store, plan, settings = step.run.store, step.run.plan, settings_of(step)
        start = (
            StoredModel.open(store, open_path(self.start))
            if self.start
            else starting_backbone(store, settings, weights_key(step.run, settings))
        )
        snapshot = Snapshot.load(open_path(self.snapshot)).without_labels(set(self.left_out))
        teacher = StoredModel.open(store, open_path(self.teacher)) if self.teacher else None
        data = for_student(snapshot).taught_on if teacher else snapshot
        fitting = Fitting(store, settings, data, self.stage, start, self.continues, teacher)
        curve = LiveCurve(plan.tracked, step.name)

        def show(history: list[dict[str, float]]) -> None:
            step.status.curve = history[:: 1 + len(history) // _SHOWN_POINTS]
            curve(history)

        try:
            return fitting.run(output, Callbacks(step.progress, show))
        finally:
            curve.finish()

    def _launch(self, step: Step, output: StorePath) -> dict[str, Any]:
        plan, result = step.run.plan, step.workers / "result.json"
        settings = settings_of(step)
        if not self.start:  # fetched once, not by each process
            starting_backbone(step.run.store, settings, weights_key(step.run, settings))
        worker = [
            "-m",
            "pacflow.runs.worker",
            step.run.place.uri,
            step.name,
            json.dumps(asdict(self)),
            output.uri,
        ]
        old_errors, failure = step.workers.children(), None
        if not result.exists():  # else the workers finished while this step was being retried
            failure = self._on_nodes(step, worker) if plan.settings.nodes > 1 else _on_this_machine(step, worker)
        if result.exists():
            return result.read_json()
        errors = [file for file in step.workers.children() if file not in old_errors]
        raise RunError(errors[0].read_json() if errors else failure or "The training processes left no result.")

    def _on_nodes(self, step: Step, worker: list[str]) -> str | None:
        from pacflow.runs.kubeflow_trainer import TrainJobs, manifest

        settings, cluster = settings_of(step), Cluster.around_this_step()
        assert cluster, "configure allows several nodes only on a cluster"
        size = (settings.nodes, settings.processes) if settings.trains_backbone(self.stage) else (1, 1)
        return TrainJobs().run(manifest(f"pacflow-{step.run.id}-{step.name}", step.run.id, worker, cluster, *size))


def _on_this_machine(step: Step, worker: list[str]) -> str | None:
    command = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    command += [f"--nproc-per-node={step.run.plan.settings.processes}", *worker, "--end-with-caller"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as torchrun:
        return "A training process was killed." if torchrun.wait() else None


def settings_of(step: Step) -> Settings:
    return step_settings(step.run, step.name)
