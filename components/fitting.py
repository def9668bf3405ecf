"""The work that the pretrain and train steps share."""

import json
import subprocess
import sys
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pacflow.components.running import Step, keys
from pacflow.config.settings import Settings, Stage
from pacflow.data.snapshot import Snapshot
from pacflow.data.store import Place
from pacflow.errors import RunError
from pacflow.models.stored import StoredModel, starting_backbone
from pacflow.storage.home import open_place
from pacflow.tracking.live_curve import LiveCurve

VERSION = 1  # raise it when the same settings and data would give other weights


@dataclass(frozen=True)
class Job:
    """One stage of training, in terms that can be handed to another process."""

    stage: Stage
    snapshot: str
    start: str = ""  # the previous stage's model, if there is one

    def result(self, step: Step, ingredients: list[Any]) -> Place:
        settings, weights_key = settings_of(step), step.run.plan.weights_key
        sections = {"seed", "augment", self.stage} | (
            {"frozen"} if settings.model.frozen and settings.adapts else set()
        )
        network = settings.model.model_dump(exclude={"weights"})  # the key stands for them, wherever their file lies
        shared = [VERSION, weights_key, network, settings.model_dump(include=sections), keys(self.start)]
        in_parallel = settings.processes > 1 and settings.trains_backbone(self.stage)
        return step.result(
            self.stage,
            [*shared, *ingredients],
            lambda output: (self._launch if in_parallel else self.run)(step, output),
        )

    def run(self, step: Step, output: Place) -> dict[str, Any]:
        from pacflow.training.fitting import Fitting
        from pacflow.training.loop import Watchers

        store, plan, settings = step.run.store, step.run.plan, settings_of(step)
        start = (
            StoredModel.open(store, open_place(self.start))
            if self.start
            else starting_backbone(store, settings, plan.weights_key)
        )
        fitting = Fitting(store, settings, Snapshot.load(open_place(self.snapshot)), self.stage, start)
        curve = LiveCurve(plan.tracked, step.name)
        try:
            return fitting.run(output, Watchers(step.progress, curve))
        finally:
            curve.finish()

    def _launch(self, step: Step, output: Place) -> dict[str, Any]:
        plan = step.run.plan
        starting_backbone(step.run.store, plan.settings, plan.weights_key)  # fetched once, not by every process
        with tempfile.TemporaryDirectory() as scratch:
            command = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
            command += [f"--nproc-per-node={plan.settings.processes}", "-m", "pacflow.components.worker"]
            command += [step.run.place.uri, step.name, json.dumps(asdict(self)), output.uri, scratch]
            with subprocess.Popen(command, stdin=subprocess.PIPE) as torchrun:
                if torchrun.wait() == 0:
                    return json.loads(Path(scratch, "result").read_bytes())
            errors = sorted(Path(scratch).glob("error-*"), key=lambda path: path.stat().st_mtime_ns)
            raise RunError(errors[0].read_text("utf-8") if errors else "A training process was killed.")


def settings_of(step: Step) -> Settings:
    settings = step.run.plan.settings
    return settings.baseline() if step.name == "baseline" else settings
