"""From what was typed to the whole request: the run form, the champion's settings, a data set's lists."""

import shlex
from typing import NamedTuple

from pacflow.config.cluster import Cluster
from pacflow.config.inheritance import inherited_choices, inherited_request
from pacflow.config.presets import with_data_defaults
from pacflow.config.request import SettingsDict, flatten, nest, overlay, parse_assignments, validate, without
from pacflow.config.settings import LOCATIONS
from pacflow.data.ledger import ModelFolder
from pacflow.data.published import with_published_inputs
from pacflow.errors import UserError
from pacflow.models.starting import WEIGHTS_SUFFIXES, architecture_of_file
from pacflow.registry.champions import champion
from pacflow.registry.versions import RUN
from pacflow.runs.record import RunRecord
from pacflow.store.files import absolute, is_remote
from pacflow.store.path import StorePath


class Completed(NamedTuple):
    asked: SettingsDict  # by the user, now or earlier
    request: SettingsDict  # with what follows from that
    champion_run: str = ""


def read_form(form: dict[str, str], overrides: str) -> SettingsDict:
    try:
        assignments = shlex.split(overrides)
    except ValueError as error:
        raise UserError(f"overrides: {error}. Write KEY=VALUE, with spaces between.") from None
    values = dict(
        flatten(overlay(nest({k: v.strip() or None for k, v in form.items()}), parse_assignments(assignments)))
    )
    for key in values.keys() & LOCATIONS:
        if not is_remote(location := str(values[key])) and not location.startswith("/"):
            raise UserError(f"{key} is {location!r}. Write s3://bucket/prefix, or the whole path on a mounted volume.")
        values[key] = absolute(location)
    return nest(values)


def complete(store: StorePath, asked: SettingsDict, inherits: bool) -> Completed:
    choices, champion_run = {}, ""
    if inherits and (version := champion(name := asked.get("name", "pacflow"))):
        run = RunRecord.named(store, version.tags.get(RUN, "unknown"))
        if run.has_plan():
            # The gate's and the schedule's rules are the team's latest word, whichever model is serving.
            latest = ModelFolder(store, name).latest.read_json_or({}).get("request", {})
            rules = {section: latest[section] for section in ("gate", "retrain") if section in latest}
            asked = inherited_request(asked, overlay(run.plan.request, rules))
            champion_run = run.id
            if run.plan.format > 1:  # before that the presets had other recipes, whose parts do not mix with today's
                choices = inherited_choices(asked, run.plan.settings)
    if inherits and "data" not in without(asked, "data.confined_to"):
        raise UserError(f"{asked.get('name', 'pacflow')} has no champion to take the inputs from. Give those of 'run'.")
    request = with_published_inputs(store.files, with_data_defaults(overlay(choices, asked)))
    if (file := validate(request).model.backbone).endswith(WEIGHTS_SUFFIXES):
        request = overlay(request, {"model": {"backbone": architecture_of_file(file), "weights": file}})
    return Completed(without(asked, "gpus", "processes", "nodes", "data.confined_to"), request, champion_run)


def fit_to_cluster(request: SettingsDict, cluster: Cluster | None) -> SettingsDict:
    asked = validate(request)
    if cluster is None:
        if asked.nodes > 1:
            raise UserError("Several nodes need a cluster. Use 'pacflow submit', or leave nodes out.")
        return request
    for name in "gpus", "nodes":
        if name in request and getattr(asked, name) != getattr(cluster, name):
            raise UserError(
                f"This pipeline was compiled with {name}={getattr(cluster, name)}. For another number, use "
                f"'pacflow submit --set {name}=N' or 'pacflow deploy --{name} N'."
            )
    return overlay(request, {"gpus": cluster.gpus, "nodes": cluster.nodes})
