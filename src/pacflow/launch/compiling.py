"""The pipelines as files for Kubeflow."""

import shlex
import tempfile
from pathlib import Path
from typing import Any

import yaml
from kfp.compiler import Compiler

from pacflow.config.cluster import Cluster
from pacflow.config.request import SettingsDict, as_assignments, flatten, without
from pacflow.config.settings import LOCATIONS, each_of
from pacflow.errors import UserError
from pacflow.pipelines import graphs
from pacflow.runs.request import read_form
from pacflow.store.files import is_remote

PIPELINES = {"run": "pacflow-adapt", "retrain": "pacflow-retrain", "study": "pacflow-study"}


def compiled(kind: str, cluster: Cluster) -> bytes:
    return _spec(
        graphs.study(cluster.parallelism, cluster) if kind == "study" else graphs.adaptation(kind == "retrain", cluster)
    )


def compiled_components(image: str) -> dict[str, bytes]:
    """Each can be loaded alone into another pipeline."""
    specs = {component.name: yaml.safe_load(_spec(component)) for component in graphs.COMPONENTS}
    for spec in specs.values():
        for executor in spec["deploymentSpec"]["executors"].values():
            executor["container"]["image"] = image
    return {name: yaml.safe_dump(spec).encode() for name, spec in specs.items()}


def _spec(definition: Any) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        Compiler().compile(definition, f"{scratch}/spec.yaml")
        return Path(scratch, "spec.yaml").read_bytes()


def from_form(form: dict[str, str]) -> SettingsDict:
    return read_form({key: form.get(field, "") for field, key in graphs.FORM.items()}, form.get(graphs.OVERRIDES, ""))


def as_form(kind: str, request: SettingsDict, cluster: Cluster) -> dict[str, str]:
    """The run parameters that say the same as a request."""
    located = (
        (key, each) for key, value in flatten(request) if key.endswith(tuple(LOCATIONS)) for each in each_of(value)
    )
    for key, location in located:
        is_local = not is_remote(location)
        if is_local and not any(Path(location).is_relative_to(mounted) for mounted in cluster.volumes.values()):
            raise UserError(f"{key}: the cluster cannot see {location}. Give an s3:// address, or mount a volume.")
    if kind == "study":
        return {"study_as_yaml": yaml.safe_dump(request, sort_keys=False, allow_unicode=True)}
    single = {
        key: value for key, value in flatten(request) if key in graphs.FORM.values() and not isinstance(value, list)
    }
    form = {field: str(single.get(key, "")) for field, key in graphs.FORM.items()}
    return form | {graphs.OVERRIDES: shlex.join(as_assignments(without(request, *single)))}
