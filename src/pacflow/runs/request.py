"""From what was typed to the whole request: the run form, the champion's settings, a data set's lists."""

import shlex
from typing import NamedTuple

from pacflow.config.cluster import Cluster
from pacflow.config.inheritance import inherited_choices, inherited_request
from pacflow.config.presets import with_data_defaults
from pacflow.config.request import (
    WEIGHTS_SUFFIXES,
    SettingsDict,
    nest,
    overlay,
    parse_assignments,
    validate,
    with_locations,
    without,
)
from pacflow.config.settings import LOCATIONS, POLICY
from pacflow.data.ledger import ModelFolder
from pacflow.data.published import with_published_inputs
from pacflow.errors import UserError
from pacflow.models.starting import architecture_of_file
from pacflow.registry.champions import champion
from pacflow.registry.versions import RUN, no_such_model
from pacflow.runs.record import RunRecord
from pacflow.runs.start import Start, find_start
from pacflow.store.files import absolute, is_remote
from pacflow.store.home import after_move
from pacflow.store.path import StorePath


class Completed(NamedTuple):
    asked: SettingsDict  # by the user, now or earlier
    request: SettingsDict  # with what follows from that
    champion_run: str = ""
    start: Start | None = None

    @property
    def known_classes(self) -> list[str]:
        return self.start.model.spec.classes if self.start else []


def read_form(form: dict[str, str], overrides: str) -> SettingsDict:
    try:
        assignments = shlex.split(overrides)
    except ValueError as error:
        raise UserError(f"overrides: {error}. Write KEY=VALUE, with spaces between.") from None
    given = overlay(nest({key: value.strip() or None for key, value in form.items()}), parse_assignments(assignments))

    def whole(key: str, location: str) -> str:
        if key in LOCATIONS and not is_remote(location) and not location.startswith("/"):
            raise UserError(f"{key} is {location!r}. Write s3://bucket/prefix, or the whole path on a mounted volume.")
        return absolute(location) if key in LOCATIONS else location

    return with_locations(given, whole)


def complete(store: StorePath, asked: SettingsDict, inherits: bool) -> Completed:
    choices, champion_run, model = {}, "", ModelFolder(store, name := asked.get("name", "pacflow"))
    asked = overlay(model.policy(), asked)
    if inherits:
        version = champion(name)
        run = RunRecord.named(store, version.tags.get(RUN, "unknown") if version else "none")
        asked = inherited_request(asked, without(run.plan.request if run.has_plan() else model.last_request(), *POLICY))
        if run.has_plan():
            champion_run = run.id
            if run.plan.format > 1:  # before that the presets had other recipes, whose parts do not mix with today's
                choices = without(inherited_choices(asked, run.plan.settings), *POLICY)
        if "data" not in without(asked, "data.confined_to"):
            raise nothing_to_retrain(name)
        asked = with_locations(asked, lambda _, path: after_move(path))
    request = with_published_inputs(store.files, with_data_defaults(overlay(choices, asked)))
    if (file := validate(request).model.backbone).endswith(WEIGHTS_SUFFIXES):
        request = overlay(request, {"model": {"backbone": architecture_of_file(file), "weights": file}})
    if start := find_start(store.files, validate(request)):
        asked, request = (overlay(each, {"start": {"model": start.reference}}) for each in (asked, request))
    return Completed(without(asked, "gpus", "processes", "nodes", "data.confined_to"), request, champion_run, start)


def nothing_to_retrain(name: str) -> UserError:
    return UserError(f"{no_such_model(name)} With no champion to take the inputs from, give those of 'run'.")


def fit_to_cluster(request: SettingsDict, cluster: Cluster | None) -> SettingsDict:
    asked = validate(request)
    if cluster is None:
        if asked.nodes > 1:
            raise UserError("Several nodes need a cluster, and this run is on one machine. Leave nodes out.")
        return request
    for name in "gpus", "nodes":
        if name in request and getattr(asked, name) != getattr(cluster, name):
            raise UserError(
                f"This pipeline was compiled with {name}={getattr(cluster, name)}. For another number, use "
                f"'pacflow submit --set {name}=N' or 'pacflow deploy --{name} N'."
            )
    return overlay(request, {"gpus": cluster.gpus, "nodes": cluster.nodes})
