"""The configure step."""

from dataclasses import replace
from importlib.metadata import version

from pacflow.config.auto import left_open
from pacflow.config.cluster import Cluster
from pacflow.config.presets import resolve
from pacflow.config.request import flatten, validate, without
from pacflow.config.settings import Settings
from pacflow.data.inputs import DataReport, list_inputs
from pacflow.data.ledger import ModelFolder
from pacflow.data.packing import CORES
from pacflow.models.starting import gpus_here, starting_key
from pacflow.models.stored import StoredModel
from pacflow.runs.added_labels import label_history
from pacflow.runs.pairing import require_pairing
from pacflow.runs.record import Plan, RunRecord
from pacflow.runs.request import Completed, complete, fit_to_cluster, read_form
from pacflow.runs.start import with_own_recipe
from pacflow.runs.step import VERSIONS, Step, open_run, running
from pacflow.runs.transitions import end_run, judge, sweep
from pacflow.store import layout
from pacflow.store.path import StorePath, content_key
from pacflow.tracking.connection import fail_quickly, shown_uri
from pacflow.tracking.runs import TrackedRun


def configure(job: str, retrain: bool, form: dict[str, str], overrides: str) -> str:
    run = open_run(job, "retrain" if retrain else "run", lambda: read_form(form, overrides))
    with running(run.place.uri, "configure") as step:
        if not run.has_plan():  # a retried step keeps its plan, and so its MLflow run
            _plan(step)
        if step.status.state != "skipped":
            step.status.note = run.plan.recipe
            return run.place.uri
    if run.about.kind == "cell":
        end_run(run, judge(run))
    return ""


def _plan(step: Step) -> None:
    run, store, kind = step.run, step.run.store, step.run.about.kind
    fail_quickly()
    name = None if kind == "cell" else run.request().get("name", "pacflow")
    require_pairing(store, name)
    completed = complete(store, run.request(), inherits=kind == "retrain")
    request = fit_to_cluster(completed.request, cluster := Cluster.around_this_step())
    asked = validate(request)
    model = ModelFolder(store, asked.name)
    added = label_history(store, name).listed() if name else []
    found = list_inputs(store.files, asked.data, added, known=completed.known_classes)
    if reason := _nothing_new(model, completed, found, asked.retrain.min_changes):
        step.status.state, step.status.note = "skipped", reason
        model.change_policy(run.request())
        return
    gpus = gpus_here() if asked.gpus is None else asked.gpus
    request = with_own_recipe(request, completed.start, gpus, asked.minutes)
    settings, recipe = resolve(request, found.sizes, gpus, cluster.cpus if cluster else CORES)
    weights_key, *_ = [starting_key(store.files, candidate) for candidate in settings.candidates()]
    undecided = left_open(settings, request)
    run.listing.write_json(vars(found))

    with layout.active(store).lock():  # gc holds this while it removes things
        sweep(store)
        code, start = [version("pacflow"), VERSIONS], _copy(completed.start.model, store) if completed.start else ""
        work = content_key(code, shown_uri(), kind == "cell", settings.in_use(), weights_key, vars(found), start)
        same = layout.repeat(store, work)
        earlier = RunRecord.named(store, same.read_json_or("none"))
        ending = earlier.ending()
        if kind == "cell" and ending and ending.status == "FINISHED":
            run.outcome.write_json(earlier.outcome.read_json())
            step.status.state, step.status.note = "skipped", "An earlier study ran it."
            return
        cut_short = earlier.plan.tracked if ending and ending.status in ("FAILED", "KILLED") else None
        tracked = _track(run, settings, undecided, recipe, cut_short)
        plan = Plan(settings, recipe, weights_key, tracked, completed.asked, completed.champion_run, undecided)
        run.save_plan(replace(plan, start=start))
        same.write_json(run.id)


def _copy(model: StoredModel, store: StorePath) -> str:
    model.copy_to(store, place := layout.start(store, key := model.key))
    layout.summary(place).write_json({})
    return key


def _nothing_new(model: ModelFolder, completed: Completed, found: DataReport, needed: int) -> str | None:
    latest = model.latest.read_json_or(None) if completed.champion_run else None
    if latest is None:
        return None
    now, before = (
        {key: str(value) for key, value in flatten(without(request, "retrain"))}
        for request in (completed.asked, latest["request"])
    )
    changes = found.changes_since(DataReport.from_dict(latest["listing"]))
    if now != before or changes >= needed:
        return None
    few = f" Only {changes:,} files changed, and retrain.min_changes is {needed:,}." if changes else ""
    return f"There is no new data for {model.place.name}.{few}"


def _track(
    run: RunRecord, settings: Settings, undecided: list[str], recipe: str, cut_short: TrackedRun | None
) -> TrackedRun:
    tags = {"pacflow.folder": run.place.uri, "pacflow.version": version("pacflow"), "mlflow.note.content": recipe}
    if run.about.job:
        tags["pacflow.kubeflow_run"] = run.about.job
    if cut_short and cut_short.reopen(tags):
        return cut_short
    # MLflow's parameters cannot change, so those that the inspect step may yet decide wait for it.
    known = without(settings.in_use(), *undecided, *["network"] * settings.network.enabled)
    return TrackedRun.open(settings.name, f"{settings.name} {run.id}", dict(flatten(known)), tags)
