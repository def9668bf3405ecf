from kfp.dsl import Metrics

from pacflow.components.fitting import fit
from pacflow.components.running import read_result, running
from pacflow.data.snapshot import Snapshot
from pacflow.storage.home import open_place


def train(run: str, snapshot: str, pretrained: str, baseline: bool, metrics: Metrics) -> str:
    with running(run, "baseline" if baseline else "train") as step:
        settings = step.run.plan.settings.baseline() if baseline else step.run.plan.settings
        data = Snapshot.load(open_place(snapshot))
        ingredients = [
            settings.method,
            data.digest("source", "labeled", "validation"),
            data.digest("unlabeled") if settings.adapts else None,
            settings.consistency.model_dump() if settings.method != "s+t" else None,
        ]
        model = fit(step, "train", settings, data, ingredients, pretrained).uri
        result = read_result(model)
        metrics.metadata.update(result["history"][-1])
        if result["best_step"]:
            step.status.note = f"best on the validation images at step {result['best_step']:,}"
        return model
