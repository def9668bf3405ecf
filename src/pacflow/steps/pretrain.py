"""The pretrain step."""

from typing import Any

from pacflow.data.snapshot import Snapshot
from pacflow.runs.record import RunRecord
from pacflow.runs.step import Step, keys, running
from pacflow.runs.training_job import Job, settings_of
from pacflow.store import layout
from pacflow.store.home import open_path
from pacflow.store.path import content_key


def pretrain(run: str, snapshot: str, name: str) -> str:
    plan = RunRecord(run).plan
    if name == "net-pretrain" and (not plan.settings.network.enabled or plan.continued):
        return ""
    with running(run, name) as step:
        settings = settings_of(step)
        if settings.pretext == "none":
            is_decided = name == "net-pretrain" and "network.pretext" in plan.undecided
            note = "rotation would teach nothing here" if is_decided else "no pretext task; --pretext rotation adds one"
            step.status.state, step.status.note = "skipped", note
            return ""
        job, images = Job("pretrain", snapshot), _images(Snapshot.load(open_path(snapshot)))
        recipe: list[Any] = [settings.pretext, settings.options("pretrain")]
        if settings.model.frozen:  # the adapter's axes are centred by class
            recipe.append(Snapshot.load(open_path(snapshot)).digest("source", "labeled"))
        origin = {"recipe": content_key(job.ingredients(step), recipe), "snapshot": keys(snapshot)[0]}
        return _champions(step, origin["recipe"], images) or job.result(step, [recipe, images], lambda _: origin).uri


def _images(snapshot: Snapshot) -> list[list[str]]:
    """No labels, so that splits of the same images share their pretraining."""
    return [snapshot.images("source"), sorted(snapshot.images("labeled", "unlabeled"))]


def _champions(step: Step, recipe: str, images: list[list[str]]) -> str | None:
    """The champion's pretrained model, if it was made in the same way from mostly the same images."""
    store, plan = step.run.store, step.run.plan
    champion = RunRecord.named(store, plan.champion_run or "none")
    made = champion.summary_of(step.name)
    if made.get("recipe") != recipe:
        return None
    before = _images(Snapshot.load(layout.snapshot(store, made["snapshot"])))
    domains = [(set(old), set(new)) for old, new in zip(before, images, strict=True) if old or new]
    share = min(len(old & new) / max(len(old), len(new)) for old, new in domains)
    if share < plan.settings.retrain.reuse_share:
        return None
    step.status.state, step.status.result = "reused", champion.statuses()[step.name].result
    step.status.note = f"the champion's, which saw {share:.0%} of these images"
    return champion.results()[step.name].uri
