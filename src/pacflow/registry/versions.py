"""Registering a model as a version of a name."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from pacflow.models.stored import StoredModel
from pacflow.tracking.connection import connected
from pacflow.tracking.runs import TrackedRun

if TYPE_CHECKING:
    from mlflow import MlflowClient

CHAMPION, CHALLENGER = "champion", "challenger"
_KEY = "pacflow.model_key"


@dataclass(frozen=True)
class Version:
    name: str
    number: int
    model_id: str
    is_champion: bool
    is_new: bool

    @property
    def uri(self) -> str:
        return f"models:/{self.name}/{self.number}"


def register(run: TrackedRun, name: str, model: StoredModel, key: str, tags: dict[str, str]) -> Version:
    """A model that is already a version of the name stays that version, so a repeated step registers nothing."""
    from mlflow.entities import LoggedModelOutput
    from mlflow.exceptions import MlflowException

    with connected() as client:
        try:
            client.create_registered_model(name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
        existing = client.search_model_versions(f"name = '{name}' AND tags.`{_KEY}` = '{key}'")
        if existing:
            version = existing[0]
        else:
            logged = _log_model(client, run, name, model, tags)
            tags = {**tags, _KEY: key}
            version = client.create_model_version(name, f"models:/{logged}", run.run_id, tags, model_id=logged)
        model_id = str(version.source).removeprefix("models:/")
        client.log_outputs(run.run_id, [LoggedModelOutput(model_id, 0)])
        champion = str(client.get_registered_model(name).aliases.get(CHAMPION, version.version))
        is_champion = champion == str(version.version)
        client.set_registered_model_alias(name, CHAMPION if is_champion else CHALLENGER, version.version)
        return Version(name, int(version.version), model_id, is_champion, not existing)


def _log_model(client: "MlflowClient", run: TrackedRun, name: str, model: StoredModel, params: dict[str, str]) -> str:
    from mlflow.models import Model

    from pacflow.registry.packaging import save_mlflow_model

    logged_name = name.replace(".", "_")  # a logged model's name may hold no dot
    model_id = client.create_logged_model(run.experiment_id, logged_name, run.run_id, params=params).model_id
    with tempfile.TemporaryDirectory() as scratch:
        save_mlflow_model(model, Path(scratch, "model"), Model(run_id=run.run_id, model_id=model_id))
        client.log_model_artifacts(model_id, str(Path(scratch, "model")))
    client.finalize_logged_model(model_id, "READY")
    return model_id
