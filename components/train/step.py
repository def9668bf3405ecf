from kfp.dsl import Metrics

from pacflow.components.fitting import Job, settings_of
from pacflow.components.running import read_result, running
from pacflow.data.snapshot import Snapshot
from pacflow.storage.home import open_place


def train(run: str, name: str, snapshot: str, start: str, metrics: Metrics) -> str:
    with running(run, name) as step:
        settings = settings_of(step)
        if name == "finetune" and not settings.finetune.steps:
            step.status.state = "skipped"
            step.status.note = (
                "the backbone stays frozen" if settings.model.frozen else "the backbone is trained already"
            )
            return start
        data = Snapshot.load(open_place(snapshot))
        ingredients = [
            settings.method,
            data.digest("source", "labeled", "validation"),
            data.digest("unlabeled") if settings.adapts else None,
            settings.options("train"),
            settings.auxiliary,
            settings.pretrain.model_dump() if "rotation" in settings.auxiliary else None,
        ]
        model = Job("finetune" if name == "finetune" else "train", snapshot, start).result(step, ingredients).uri
        result = read_result(model)
        metrics.metadata.update(result["history"][-1])
        if result["best_step"]:
            step.status.note = f"best on the validation images at step {result['best_step']:,}"
        return model
