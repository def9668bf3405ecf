"""The tidy step."""

from pacflow.config.settings import RetrainSettings
from pacflow.registry.versions import RUN, all_versions
from pacflow.runs.cleanup import StoreBusy, find_garbage, kept_versions, remove, store_to_itself
from pacflow.runs.in_use import in_use_by
from pacflow.runs.record import RunRecord
from pacflow.runs.step import running
from pacflow.store.path import StorePath

_TIDIED = "pacflow.tidied"  # a version's tag: the run whose work has been removed


def tidy(run: str) -> None:
    with running(run, "tidy") as step:
        try:
            with store_to_itself(step.run.store, step.run):
                freed = _remove_expired_work(step.run.store)
            note = "no version has expired" if freed is None else f"freed {freed / 1e6:,.0f} MB"
        except StoreBusy as error:
            freed, note = None, str(error)
        step.status.state, step.status.note = "skipped" if freed is None else "done", note


def _remove_expired_work(store: StorePath) -> int | None:
    """Of every name that is retrained: when several are at once, only the last to finish has the store to itself."""
    versions = all_versions()
    rules = {name: _rule(store, name) for name in {version.name for version in versions}}
    kept = kept_versions(versions, {name: keep or RetrainSettings().keep_versions for name, keep in rules.items()})
    expired = [
        version
        for version in versions
        if rules[version.name] and version not in kept and version.tags.get(_TIDIED) != version.tags.get(RUN)
    ]
    if not expired:
        return None
    freed = remove(find_garbage(store, versions, kept, among=in_use_by(store, expired)))
    for version in expired:
        version.tag({_TIDIED: version.tags[RUN]})
    return freed


def _rule(store: StorePath, name: str) -> int:
    """How many versions the name's last run asked to keep. Only retraining asks."""
    run = RunRecord.last_of(store, name)
    return run.plan.settings.retrain.keep_versions if run.about.kind == "retrain" else 0
