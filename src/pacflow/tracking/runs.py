"""One MLflow run for each pipeline run."""

import json
import os
import re
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pacflow.errors import UserError
from pacflow.store.home import home
from pacflow.tracking.connection import connected, is_embedded

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

_PARENT = "mlflow.parentRunId"
_STEP = "pacflow.step"
_LAST_POINT = "pacflow.last_point"
_ERROR = "pacflow.error"


def metric_name(name: str) -> str:
    """MLflow refuses other characters, and reads a name as a path."""
    return re.sub(r"[^\w -]", "_", name)[:200]


@dataclass(frozen=True)
class TrackedRun:
    experiment_id: str
    run_id: str

    @classmethod
    def open(cls, experiment: str, name: str, settings: dict[str, Any], tags: dict[str, str]) -> TrackedRun:
        with connected() as client:
            experiment_id = _experiment_id(client, os.environ.get("MLFLOW_EXPERIMENT_NAME") or experiment)
            run_id = client.create_run(experiment_id, run_name=name, tags=tags).info.run_id
        run = cls(experiment_id, run_id)
        run.log_settings(settings)
        return run

    def reopen(self, tags: dict[str, str]) -> bool:
        """Go on with a run that was cut short. False if it has been deleted since."""
        with connected() as client:
            if not client.search_runs([self.experiment_id], f"attributes.run_id = '{self.run_id}'"):
                return False
            client.update_run(self.run_id, status="RUNNING")
            if _ERROR in client.get_run(self.run_id).data.tags:
                client.delete_tag(self.run_id, _ERROR)
        self.log({}, tags)
        return True

    def log_settings(self, settings: dict[str, Any]) -> None:
        """MLflow's parameters cannot change, so those that are there stay."""
        from mlflow.entities import Param

        with connected() as client:
            there = client.get_run(self.run_id).data.params
            given = {key: value for key, value in settings.items() if value is not None and key not in there}
            text = {key: value if isinstance(value, str) else json.dumps(value) for key, value in given.items()}
            client.log_batch(self.run_id, params=[Param(*item) for item in text.items()])

    def log(self, metrics: dict[str, float], tags: dict[str, str], model_id: str | None = None) -> None:
        from mlflow.entities import Metric, RunTag

        now = int(1000 * time.time())
        with connected() as client:
            client.log_batch(
                self.run_id,
                metrics=[Metric(key, value, now, 0, model_id=model_id) for key, value in metrics.items()],
                tags=[RunTag(*item) for item in tags.items()],
            )

    def log_files(self, files: dict[str, bytes]) -> None:
        with connected() as client, tempfile.TemporaryDirectory() as scratch:
            for name, content in files.items():
                Path(scratch, name).write_bytes(content)
            client.log_artifacts(self.run_id, scratch)

    def log_curve(self, step: str, history: list[dict[str, float]]) -> None:
        """Add the points that the step's child run lacks, so that calling this again repeats nothing."""
        from mlflow.entities import Metric, RunTag

        with connected() as client:
            child = next((run for run in self._children(client) if run.data.tags.get(_STEP) == step), None)
            child = child or client.create_run(
                self.experiment_id, run_name=step, tags={_PARENT: self.run_id, _STEP: step}
            )
            last, now = int(child.data.tags.get(_LAST_POINT, 0)), int(1000 * time.time())
            metrics = [
                Metric(key, value, now, int(point["step"]))
                for point in history
                for key, value in point.items()
                if point["step"] > last and key != "step"
            ]
            if metrics:
                client.log_batch(child.info.run_id, metrics, tags=[RunTag(_LAST_POINT, str(metrics[-1].step))])

    def close(self, status: str, error: str | None = None) -> None:
        with connected() as client:
            if error:
                client.set_tag(self.run_id, _ERROR, error[:5000])
            for child in self._children(client):
                if child.info.status != status:
                    client.set_terminated(child.info.run_id, status)
            client.set_terminated(self.run_id, status)

    def _children(self, client: MlflowClient) -> list[Run]:
        return client.search_runs([self.experiment_id], f"tags.`{_PARENT}` = '{self.run_id}'")


def _experiment_id(client: MlflowClient, name: str) -> str:
    from mlflow.exceptions import MlflowException

    if client.get_experiment_by_name(name) is None:
        try:
            kind = {"mlflow.experimentKind": "custom_model_development"}  # else its pages open on language models
            return client.create_experiment(name, (home() / "mlflow").as_uri() if is_embedded() else None, kind)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":  # else another run has just made it
                raise
    experiment: Any = client.get_experiment_by_name(name)
    if experiment.lifecycle_stage != "active":
        raise UserError(f"The MLflow experiment {name!r} was deleted. Restore it, or choose another --name.")
    return experiment.experiment_id
