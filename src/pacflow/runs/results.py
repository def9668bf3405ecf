"""What every run leaves in MLflow: curves, metrics, settings, and the exact data."""

import json
from typing import Any

import yaml

from pacflow.config.request import without
from pacflow.evaluation.summary import analysis_metrics, evaluation_metrics
from pacflow.runs.record import TRAINING_STEPS, RunRecord
from pacflow.store import layout
from pacflow.tracking.runs import metric_name


class Results:
    """Those that a run's steps made or reused."""

    def __init__(self, run: RunRecord) -> None:
        self.run, self.statuses = run, run.statuses()
        found = {step: layout.read_summary(result) for step, result in run.results().items()}
        self.data, self.evaluation, self.analysis = found["prepare"], found["evaluate"], found["analyze"]
        self.histories = {step: found[step]["history"] for step in TRAINING_STEPS if step in found}
        self.metrics = evaluation_metrics(self.evaluation) | analysis_metrics(self.analysis)

    def log(self, tags: dict[str, str], files: dict[str, bytes], model_id: str | None = None) -> None:
        tracked, evaluation = self.run.plan.tracked, self.evaluation
        for step, history in self.histories.items():
            tracked.log_curve(step, history)
        snapshot = self.run.results()["prepare"]
        seconds = {f"seconds/{step}": status.seconds for step, status in self.statuses.items()}
        tracked.log_settings({"snapshot": snapshot.name})
        tracked.log(self.metrics | self._per_class() | {"seconds": sum(seconds.values())}, tags, model_id)
        tracked.log(seconds | {f"images/{role}": count for role, count in self.data["counts"].items()}, {})
        settings = without(self.run.plan.settings.in_use(), "nodes", "data.confined_to")
        details = {"data": self.data, "evaluation": evaluation, "analysis": self.analysis}
        tracked.log_files(
            {
                "settings.yaml": yaml.safe_dump(settings, sort_keys=False, allow_unicode=True).encode(),
                "manifest.parquet": (snapshot / "manifest.parquet").read(),
                **{f"{name}.json": json.dumps(value).encode() for name, value in details.items()},
                **files,
            }
        )

    def _per_class(self) -> dict[str, Any]:
        if not (scores := self.evaluation["sets"].get(self.evaluation["headline"])):
            return {}
        accuracies = zip(
            self.evaluation["classes"], scores[self.evaluation["choice"]["model"]]["per_class"], strict=True
        )
        # Numbered, since two names may differ only in characters that MLflow refuses.
        return {
            f"class/{k} {metric_name(name)}": value for k, (name, value) in enumerate(accuracies) if value is not None
        }
