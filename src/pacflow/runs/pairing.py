"""A store and its MLflow belong together: the versions in one need the labels and snapshots in the other.

The store knows its MLflow by runs that registered there, and not by address: a cluster and a laptop reach one server by
different names, and a database may be restored elsewhere.
"""

import os
from dataclasses import asdict, dataclass, field
from itertools import islice
from pathlib import Path

from pacflow.data.ledger import ModelFolder, model_names
from pacflow.errors import UserError
from pacflow.registry.versions import all_aliases, is_ours, require_model
from pacflow.runs.record import RunRecord
from pacflow.store import layout
from pacflow.store.files import is_remote
from pacflow.store.home import home, open_store, store_exists
from pacflow.store.path import StorePath
from pacflow.tracking.connection import is_embedded, is_unused, shown_uri, unless_missing
from pacflow.tracking.runs import TrackedRun

_REMEMBERED = 5  # since people delete runs
_ON_PURPOSE = "To pair these two on purpose, run 'pacflow relink'."


@dataclass(frozen=True)
class Pairing:
    mlflow: str = "another MLflow"  # for messages
    runs: list[str] = field(default_factory=list)
    home: str = ""  # of an embedded MLflow that lies apart from the store, since a copy of it knows the same runs


def require_pairing(store: StorePath, name: str | None = None) -> None:
    """Before anything is written."""
    known = _pairing(store)
    is_copy = known.home and known.home != _home_apart(store) and Path(known.home, "mlflow.db").exists()
    if is_copy or (known.runs and not any(map(_is_tracked, reversed(known.runs)))):
        raise UserError(
            f"The store {store.uri} belongs with {known.mlflow}, not with {shown_uri()}. Check MLFLOW_TRACKING_URI, "
            f"PACFLOW_HOME and PACFLOW_STORE. {_ON_PURPOSE}"
        )
    if name and not ModelFolder(store, name).is_known() and is_ours(name) and not _has_run(store, name):
        raise UserError(
            f"{name} in {shown_uri()} was made with another store than {store.uri}, and its labels and holdout are "
            f"there. Check PACFLOW_STORE and PACFLOW_HOME. {_ON_PURPOSE}"
        )


def require_own_model(name: str) -> None:
    require_pairing(open_store(), name)
    require_model(name)


def remember(store: StorePath, tracked: TrackedRun) -> None:
    runs = [*(run for run in _pairing(store).runs if run != tracked.run_id), tracked.run_id][-_REMEMBERED:]
    is_at_home = is_embedded() and not _home_apart(store)
    mlflow = "the MLflow in its home" if is_at_home else shown_uri()
    layout.identity(store).write_json(asdict(Pairing(mlflow, runs, _home_apart(store))))


def relink(store: StorePath) -> list[str]:
    """Returns the store's names that this MLflow does not have."""
    names = all_aliases()
    if not names and not store_exists():
        raise UserError(f"There is no store at {store.uri}, and no model in {shown_uri()}.")
    with layout.active(store).lock():
        tracked = TrackedRun.open("pacflow", "relink", {}, {"pacflow.folder": store.uri})
        tracked.close("FINISHED")
        layout.identity(store).write_json(asdict(Pairing()))
        remember(store, tracked)
        for name in names:
            with ModelFolder(store, name).editing():
                pass
    return [name for name in model_names(store) if name not in names]


def _pairing(store: StorePath) -> Pairing:
    if saved := layout.identity(store).read_json_or(None):
        return Pairing(**saved)
    runs = reversed(RunRecord.every(store))  # as format 1 left it
    registered = (run.plan.tracked.run_id for run in runs if run.registration.exists())
    return Pairing(runs=list(islice(registered, _REMEMBERED))[::-1])


def _has_run(store: StorePath, name: str) -> bool:
    """One that is registering now, or was killed at it, has written no ledger yet."""
    return any(run.about.name == name and run.past_stopping.exists() for run in reversed(RunRecord.every(store)))


def _home_apart(store: StorePath) -> str:
    is_apart = is_embedded() and (is_remote(store.uri) or not Path(store.uri).is_relative_to(home()))
    return os.path.realpath(home()) if is_apart else ""


def _is_tracked(run_id: str) -> bool:
    return not is_unused() and unless_missing(lambda client: client.get_run(run_id)) is not None
