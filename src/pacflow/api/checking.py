"""All that can be said about a run's data without training."""

from collections import Counter
from dataclasses import dataclass, field

from pacflow.config.presets import resolve
from pacflow.config.request import SettingsDict, validate
from pacflow.data.inputs import list_inputs
from pacflow.data.packing import CORES
from pacflow.data.preparation import prepare
from pacflow.data.snapshot import ROLES
from pacflow.errors import UserError
from pacflow.models.starting import gpus_here, starting_key
from pacflow.progress import Progress, silent
from pacflow.runs.added_labels import label_history
from pacflow.runs.request import complete, fit_to_cluster
from pacflow.store.home import store_or_scratch
from pacflow.store.path import StorePath

_SAMPLES = 8


@dataclass
class DataCheck:
    problems: list[str] = field(default_factory=list)  # each would stop a run
    notices: list[str] = field(default_factory=list)
    unreadable: dict[str, str] = field(default_factory=dict)
    counts: dict[str, dict[str, int]] = field(default_factory=dict)  # by role, then class; "" is no class
    classes: list[str] = field(default_factory=list)
    samples: dict[str, list[tuple[str, str]]] = field(default_factory=dict)  # by role: a URI and its label
    recipe: str = ""


def check_data(request: SettingsDict, progress: Progress = silent, reads_images: bool = True) -> DataCheck:
    """If there is a store, the decoded images stay in it, so the run that follows need not read them again."""
    with store_or_scratch() as store:
        return _check(store, request, progress, reads_images)


def require_hardware(request: SettingsDict) -> None:
    """For a run on this machine."""
    if gpus := validate(fit_to_cluster(request, None)).gpus:
        from pacflow.models.hardware import require_gpus

        require_gpus(gpus)


def _check(store: StorePath, request: SettingsDict, progress: Progress, reads_images: bool) -> DataCheck:
    found = DataCheck()
    completed = complete(store, request, inherits=False)
    asked = validate(request := completed.request)
    history = label_history(store, asked.name)
    listed = list_inputs(store.files, asked.data, history.listed(), found.problems.append, completed.known_classes)
    settings, found.recipe = resolve(request, listed.sizes, gpus_here() if asked.gpus is None else asked.gpus, CORES)
    try:
        for candidate in settings.candidates():
            starting_key(store.files, candidate)
    except UserError as error:
        found.problems.append(str(error))
    if not reads_images:
        return found
    snapshot, summary, _ = prepare(store, listed, settings, progress, history.model.ledger(), found.problems.append)
    found.notices, found.unreadable, found.classes = summary.notices, summary.unreadable, snapshot.classes
    for role in ROLES:
        if entries := snapshot.without_answers().of(role) if role == "unlabeled" else snapshot.of(role):
            found.counts[role] = dict(Counter(entry.label or "" for entry in entries))
            found.samples[role] = [(entry.uri, entry.label or "") for entry in entries[:_SAMPLES]]
    return found
