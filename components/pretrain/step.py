from pacflow.components.fitting import fit
from pacflow.components.running import running
from pacflow.data.snapshot import Snapshot
from pacflow.storage.home import open_place


def pretrain(run: str, snapshot: str) -> str:
    with running(run, "pretrain") as step:
        settings = step.run.plan.settings
        if settings.pretext == "none":
            step.status.state, step.status.note = "skipped", "no pretext task; --pretext rotation adds one"
            return ""
        data = Snapshot.load(open_place(snapshot))
        # No labels, so that splits of the same images share their pretraining.
        images = [data.images("source"), sorted(data.images("labeled", "unlabeled"))]
        return fit(step, "pretrain", settings, data, [settings.pretext, images]).uri
