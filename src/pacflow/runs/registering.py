"""Registering a model that no pipeline made."""

from pacflow.data.ledger import ModelFolder
from pacflow.models.stored import StoredModel
from pacflow.registry import champions, versions
from pacflow.runs.pairing import remember, require_pairing
from pacflow.store.home import open_store
from pacflow.tracking.runs import TrackedRun


def register_without_run(
    name: str, model: StoredModel, method: str, tags: dict[str, str], metrics: dict[str, float] | None = None
) -> tuple[versions.Version, bool]:
    """Also returns whether it is the champion. Beside another it waits, since no gate has judged it."""
    store, tags = open_store(), {"method": method, "backbone": model.spec.backbone.architecture, **tags}
    require_pairing(store, name)
    tracked = TrackedRun.open(name, f"{name} {method}", tags, {})
    with ModelFolder(store, name).editing():  # so the store knows the name before MLflow does
        remember(store, tracked)
    with champions.champion_lock(store, name):
        (version, _), champion = versions.register(tracked, name, model, model.key, tags), champions.champion(name)
        if champion is None:
            version.tag({versions.DECISION: "first", versions.REASON: f"It was {method}."})
            champions.set_champion(version)
        elif champion.number != version.number:
            version.tag({versions.DECISION: "waiting", versions.REASON: f"It was {method} beside a champion."})
            champions.keep_as_challenger(version)
    if metrics:
        tracked.log(metrics, {}, version.model_id)
    tracked.close("FINISHED")
    return version, champion is None or champion.number == version.number
