from pacflow.components.fitting import Job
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
        return Job("pretrain", snapshot).result(step, [settings.pretext, images]).uri
