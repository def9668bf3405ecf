"""The versions of a name."""

import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pacflow.config.request import model_name
from pacflow.errors import UserError
from pacflow.models.stored import StoredModel
from pacflow.standalone.spec import BACKBONE_FILE
from pacflow.store.files import written_aside
from pacflow.store.home import home
from pacflow.tracking.connection import (
    connected,
    embedded_path,
    embedded_registry,
    is_embedded,
    is_unused,
    registry,
    shown_uri,
    unless_missing,
)
from pacflow.tracking.runs import TrackedRun

if TYPE_CHECKING:
    from mlflow import MlflowClient

CHAMPION, CHALLENGER = "champion", "challenger"
# Tags of a version. The last run that gave this model is named by its folder in the store, and by its MLflow run.
_KEY, RUN, RUN_ID, SNAPSHOT, LABELS = "pacflow.model_key", "pacflow.run", "pacflow.run_id", "snapshot", "pacflow.labels"
DECISION, REASON = "gate.decision", "gate.reason"
ESTIMATE_LOW, ESTIMATE_HIGH = "pacflow.estimate_low", "pacflow.estimate_high"
_OURS = "pacflow"
MODEL_FOLDER = "data/model"  # where an MLflow model holds the stored model's files


@dataclass(frozen=True)
class Version:
    name: str
    number: int
    model_id: str
    tags: dict[str, str]
    created: float

    @classmethod
    def of(cls, found: Any) -> Self:
        tags = {RUN_ID: found.run_id, **found.tags}
        model_id = str(found.source).removeprefix("models:/")
        return cls(found.name, int(found.version), model_id, tags, found.creation_timestamp / 1000)

    @property
    def uri(self) -> str:
        return f"models:/{self.name}/{self.number}"

    def tag(self, tags: dict[str, str]) -> None:
        with registry() as client:
            for key, value in tags.items():
                client.set_model_version_tag(self.name, str(self.number), key, value)
            if REASON in tags:  # MLflow's list of versions shows descriptions
                client.update_model_version(self.name, str(self.number), f"{tags[DECISION]}: {tags[REASON]}")


def register(run: TrackedRun, name: str, model: StoredModel, key: str, tags: dict[str, str]) -> tuple[Version, bool]:
    """Also returns whether it is new: a model that is already a version of the name stays that version."""
    from mlflow.entities import LoggedModelOutput

    with connected() as client:
        if registered_model(name) is None:
            client.create_registered_model(name)
        client.set_registered_model_tag(name, _OURS, "true")
        existing = client.search_model_versions(f"name = '{name}' AND tags.`{_KEY}` = '{key}'")
        tags = {**tags, RUN_ID: run.run_id, _KEY: key}
        if existing:
            version = Version.of(existing[0])
            version.tag(tags)
        else:
            shown = {key: value for key, value in tags.items() if not key.startswith("pacflow.")}
            logged = _log_model(client, run, name, model, shown)
            version = Version.of(
                client.create_model_version(name, f"models:/{logged}", run.run_id, tags, model_id=logged)
            )
        outputs = client.get_run(run.run_id).outputs
        if version.model_id not in [output.model_id for output in (outputs.model_outputs if outputs else [])]:
            client.log_outputs(run.run_id, [LoggedModelOutput(version.model_id, 0)])  # which fails if it is repeated
        return version, not existing


def registered_model(name: str) -> Any:
    """MLflow's record of the name, or None."""
    model_name(name)
    return None if is_unused() else unless_missing(lambda client: client.get_registered_model(name))


def is_ours(name: str) -> bool:
    return bool((model := registered_model(name)) and _OURS in model.tags)


def aliases(name: str) -> dict[str, int]:
    model = registered_model(name)
    return {alias: int(number) for alias, number in model.aliases.items()} if model else {}


def all_aliases() -> dict[str, dict[str, int]]:
    """By the name of each model that pacflow made."""
    if is_unused():
        return {}
    models: Any
    if embedded := embedded_registry():
        models = embedded.models_tagged(_OURS)
    else:
        with connected():
            import mlflow

            models = mlflow.search_registered_models(filter_string=f"tags.`{_OURS}` = 'true'")
    return {model.name: {alias: int(number) for alias, number in model.aliases.items()} for model in models}


def find_version(name: str, number: int) -> Version:
    require_model(name)
    if version := version_if_any(name, number):
        return version
    raise UserError(f"{name} has no version {number}. 'pacflow compare' lists its versions.")


def version_if_any(name: str, number: int) -> Version | None:
    found = unless_missing(lambda client: client.get_model_version(name, str(number)))
    return Version.of(found) if found else None


def newest_versions(name: str, count: int) -> list[Version]:
    """Oldest first."""
    model_name(name)
    found: Any
    if embedded := embedded_registry():
        found = embedded.newest_versions(name, count)
    else:
        with connected() as client:
            found = client.search_model_versions(f"name = '{name}'", count, ["version_number DESC"])
    return [Version.of(version) for version in reversed(found)]


def all_versions() -> list[Version]:
    """Of every model that pacflow made, oldest first."""
    if is_unused():
        return []
    with connected():
        import mlflow

        found = mlflow.search_model_versions(filter_string=f"tags.`{_KEY}` LIKE '%'")
    return sorted(map(Version.of, found), key=lambda version: (version.name, version.number))


def require_model(name: str) -> None:
    if registered_model(name) is None:
        raise no_such_model(name)


def no_such_model(reference: str) -> UserError:
    where = f"the home {home()}{', which has no models' * is_unused()}" if is_embedded() else shown_uri()
    return UserError(f"There is no model {reference} in {where}. Check its name, PACFLOW_HOME and MLFLOW_TRACKING_URI.")


def _log_model(client: MlflowClient, run: TrackedRun, name: str, model: StoredModel, params: dict[str, str]) -> str:
    from mlflow.models import Model

    from pacflow.registry.packaging import save_mlflow_model

    logged_name = name.replace(".", "_")  # a logged model's name may hold no dot
    logged = client.create_logged_model(run.experiment_id, logged_name, run.run_id, params=params)
    model_id = logged.model_id
    with tempfile.TemporaryDirectory() as scratch:
        save_mlflow_model(model, Path(scratch, "model"), Model(run_id=run.run_id, model_id=model_id))
        client.log_model_artifacts(model_id, str(Path(scratch, "model")))
    if folder := embedded_path(logged.artifact_location):
        # Versions over one frozen backbone then share its bytes. Some file systems have no hard links.
        with suppress(OSError), written_aside(folder / MODEL_FOLDER / BACKBONE_FILE) as link:
            link.hardlink_to(model.backbone_file.fetch())
    client.finalize_logged_model(model_id, "READY")
    return model_id
