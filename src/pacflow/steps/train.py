"""The train step."""

from typing import Any

from pacflow.data.folds import left_out
from pacflow.data.snapshot import Snapshot
from pacflow.runs.candidates import STEPS_OF, further_steps, trains_network, trains_own
from pacflow.runs.inference import open_model
from pacflow.runs.record import RunRecord
from pacflow.runs.step import Step, read_result, running
from pacflow.runs.training_job import Job, settings_of
from pacflow.store import layout
from pacflow.store.home import open_path
from pacflow.store.path import StorePath


def train(run: str, name: str, snapshot: str, start: str, metrics: dict[str, float]) -> str:
    folder = RunRecord(run)
    if name in STEPS_OF["network"]:
        if not trains_network(folder) or (name.endswith("-2") and not further_steps(folder, name)):
            return start
        if folder.plan.continued:
            earlier = RunRecord.named(folder.store, folder.plan.champion_run).result_of(f"{name}-2", name)
            start = earlier.uri if earlier else start
    if name in STEPS_OF["own"]:
        if not trains_own(folder):
            return ""
        start = layout.start(folder.store, folder.plan.start).uri
    with running(run, name) as step:
        settings = settings_of(step)
        if name == "finetune" and (reason := _why_not_finetune(folder)):
            step.status.state, step.status.note = "skipped", reason
            return start
        data, before = Snapshot.load(open_path(snapshot)), read_result(start) if start else {}
        trained = before.get("trained_on")
        # A replica is no witness for a label that it learnt in an earlier stage.
        unseen = sorted(set(left_out(data, 0, 1)) - set(trained or ())) if name in ("replica", "own-replica") else []
        ingredients = [
            settings.method,
            data.digest("source", "labeled", "validation"),
            data.digest("unlabeled") if settings.adapts else None,
            settings.options("train"),
            settings.auxiliary,
            settings.pretrain.model_dump() if "rotation" in settings.auxiliary else None,
        ]
        continues = trained is not None or name in STEPS_OF["own"]
        job = Job("finetune" if name == "finetune" else "train", snapshot, start, continues, unseen)
        steps = before.get("steps", 0) + settings.train.steps
        notes = {"trained_on": sorted(set(data.images("labeled")) - set(unseen)), "left_out": unseen, "steps": steps}

        def account(made: StorePath) -> dict[str, Any]:
            return notes | ({"setback": _setback(step, data, start, made.uri)} if name == "finetune" else {})

        model = job.result(step, ingredients, account).uri
        result = read_result(model)
        metrics.update(result["history"][-1])
        if result["best_step"]:
            step.status.note = f"best on the validation images at step {result['best_step']:,}"
        if setback := result.get("setback"):
            step.status.notices += [f"The fine-tuned backbone is not used: {setback}"]
            return start
        return model


def _setback(step: Step, data: Snapshot, adapter: str, finetuned: str) -> str | None:
    from pacflow.evaluation.comparison import setback

    return setback(data, open_model(step, adapter), open_model(step, finetuned))


def _why_not_finetune(run: RunRecord) -> str | None:
    settings = run.plan.settings
    if not settings.finetune.steps:
        return "the backbone stays frozen" if settings.model.frozen else "the backbone is trained already"
    if run.summary_of("shortlist").get("further_steps", {}).get("network", 0) > settings.network.more_steps:
        return "the network leads clearly"
    return None
