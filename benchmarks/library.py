"""What the benchmarks that call the library share."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from jobs import DEVICE

from pacflow.data.snapshot import Entry, Snapshot
from pacflow.evaluation.comparison import compare
from pacflow.evaluation.ranking import rank
from pacflow.evaluation.replicas import trained_replicas, weigh
from pacflow.models.inference import Inference
from pacflow.models.stored import StoredModel
from pacflow.progress import silent
from pacflow.runs.record import RunRecord
from pacflow.store.home import open_path, open_store
from pacflow.training.fitting import Fitting
from pacflow.training.loop import Callbacks


class Adapted(NamedTuple):
    baseline: Inference
    registered: Inference
    evaluation: dict[str, Any]


def last_run(task: Path) -> RunRecord:
    """Of the default recipe on this task, in the home that PACFLOW_HOME names."""
    finished = (run for run in reversed(RunRecord.every(open_store())) if run.outcome.exists())
    plain = (run for run in finished if run.request().keys() == {"name", "data"})
    return next(run for run in plain if task.samefile(Path(run.request()["data"]["unlabeled"]).parent))


def with_labels(job: Fitting, entries: list[Entry]) -> Fitting:
    labels = {entry.image: entry._replace(role="labeled") for entry in entries}
    return replace(job, snapshot=Snapshot(job.snapshot.classes, [labels.get(e.image, e) for e in job.snapshot.entries]))


def trained(job: Fitting) -> Inference:
    """The train step alone."""
    with tempfile.TemporaryDirectory() as scratch:
        job.run(open_path(scratch), Callbacks())
        return Inference(job.store, StoredModel.open(job.store, open_path(scratch)), DEVICE)


def adapt(job: Fitting) -> Adapted:
    """The pipeline's training and evaluation of the baseline and the frozen candidate, with no record kept."""
    with tempfile.TemporaryDirectory() as scratch:

        def train(job: Fitting) -> StoredModel:
            folder = open_path(tempfile.mkdtemp(dir=scratch))
            job.run(folder, Callbacks())
            return StoredModel.open(job.store, folder)

        settings, model = job.settings, job.start
        baseline = Inference(job.store, train(replace(job, settings=settings.baseline())), DEVICE)
        stages = {"pretrain": settings.pretext != "none", "train": True, "finetune": settings.finetune.steps}
        for stage in filter(stages.get, stages):
            model = train(replace(job, stage=stage, start=model))
        data, models = (
            job.snapshot.without_answers(),
            {"baseline": baseline, "adapted": Inference(job.store, model, DEVICE)},
        )
        candidates = {
            name: weigh(data, models[name], trained_replicas(job.store, own, data, job.start, DEVICE, silent))
            for name, own in (("baseline", settings.baseline()), ("adapted", settings))
        }
        found = compare(job.snapshot, *models.values(), rank(candidates, len(data.classes)))
        adapted = Inference(job.store, model.with_temperature(found["temperature_factor"]), DEVICE)
    return Adapted(baseline, adapted if found["choice"]["model"] == "adapted" else baseline, found)
