from pacflow.components.fitting import Job
from pacflow.components.run_folder import RunFolder
from pacflow.components.running import Step, is_whole, keys, read_result, running
from pacflow.data.snapshot import Snapshot
from pacflow.data.store import content_key
from pacflow.storage.home import open_place


def pretrain(run: str, snapshot: str) -> str:
    with running(run, "pretrain") as step:
        settings = step.run.plan.settings
        if settings.pretext == "none":
            step.status.state, step.status.note = "skipped", "no pretext task; --pretext rotation adds one"
            return ""
        job, images = Job("pretrain", snapshot), _images(Snapshot.load(open_place(snapshot)))
        recipe = [settings.pretext, settings.options("pretrain")]
        origin = {"recipe": content_key(job.ingredients(step), recipe), "snapshot": keys(snapshot)[0]}
        return _champions(step, origin["recipe"], images) or job.result(step, [recipe, images], origin).uri


def _images(snapshot: Snapshot) -> list[list[str]]:
    """No labels, so that splits of the same images share their pretraining."""
    return [snapshot.images("source"), sorted(snapshot.images("labeled", "unlabeled"))]


def _champions(step: Step, recipe: str, images: list[list[str]]) -> str | None:
    """The champion's pretrained model, if it was made in the same way from mostly the same images."""
    store, plan = step.run.store, step.run.plan
    status = RunFolder.named(store, plan.champion_run).statuses().get("pretrain") if plan.champion_run else None
    if not status or not status.result or not is_whole(store / status.result):
        return None
    made = read_result((store / status.result).uri)
    if made.get("recipe") != recipe:
        return None
    before = _images(Snapshot.load(store / "results" / "prepare" / made["snapshot"]))
    domains = [(set(old), set(new)) for old, new in zip(before, images, strict=True) if old or new]
    share = min(len(old & new) / max(len(old), len(new)) for old, new in domains)
    if share < plan.settings.retrain.reuse_share:
        return None
    step.status.state, step.status.result = "reused", status.result
    step.status.note = f"the champion's, which saw {share:.0%} of these images"
    return (store / status.result).uri
