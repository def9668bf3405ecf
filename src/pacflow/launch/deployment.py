"""The pipelines in Kubeflow: uploading them, and finding what was uploaded."""

import hashlib
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from pacflow.config.cluster import Cluster
from pacflow.config.request import SettingsDict, overlay, parse_section
from pacflow.errors import UserError
from pacflow.launch.compiling import PIPELINES, compiled
from pacflow.launch.kubeflow import Kubeflow, Refused, every

_COMPILED_FOR = "Compiled for "


class Deployed(NamedTuple):
    pipeline_id: str
    version_id: str
    name: str
    cluster: Cluster


def deploy(kubeflow: Kubeflow, kind: str, cluster: Cluster) -> tuple[Deployed, bool]:
    """Also returns whether anything changed. Versions are named by content."""
    spec = compiled(kind, cluster := _suited(kubeflow, cluster))
    name = f"{PIPELINES[kind]}-{hashlib.sha256(spec).hexdigest()[:12]}"
    for _ in range(2):  # again, if another deployment took the name first
        if (current := deployed(kubeflow, kind)) and current.name.startswith(name):
            return current, False
        try:
            _upload(kubeflow, kind, spec, name, cluster)
            break
        except Refused as error:
            if error.status != 409 and "already exist" not in str(error).lower():
                raise
    if (current := deployed(kubeflow, kind)) and current.name.startswith(name):
        return current, True
    raise UserError(
        f"Kubeflow holds the name {PIPELINES[kind]} for a pipeline that is not visible here. Remove that one."
    )


def _suited(kubeflow: Kubeflow, cluster: Cluster) -> Cluster:
    is_open = cluster.retry_any_failure is None and kubeflow.knows_retry_policies
    return cluster.model_copy(update={"retry_any_failure": True}) if is_open else cluster


def _upload(kubeflow: Kubeflow, kind: str, spec: bytes, name: str, cluster: Cluster) -> None:
    pipeline_id = _pipeline_id(kubeflow, kind)
    with _as_file(spec) as file, kubeflow.calling() as client:
        pipeline_id = (
            pipeline_id or client.upload_pipeline(file, PIPELINES[kind], namespace=kubeflow.namespace).pipeline_id
        )
        # Going back to earlier content uploads it again, since the newest version is the one that runs.
        earlier = sum(_name(version).startswith(name) for version in _versions(client, pipeline_id))
        description = _COMPILED_FOR + cluster.model_dump_json(exclude_defaults=True)
        client.upload_pipeline_version(
            file, f"{name}-{earlier + 1}" if earlier else name, pipeline_id, description=description
        )


def deployed(kubeflow: Kubeflow, kind: str) -> Deployed | None:
    if not (pipeline_id := _pipeline_id(kubeflow, kind)):
        return None
    with kubeflow.calling() as client:
        for version in _versions(client, pipeline_id):
            if (version.description or "").startswith(_COMPILED_FOR):
                cluster = Cluster.model_validate_json(version.description.removeprefix(_COMPILED_FOR))
                return Deployed(pipeline_id, version.pipeline_version_id, _name(version), cluster)
    return None


@contextmanager
def pipeline_for(kubeflow: Kubeflow, kind: str, changes: SettingsDict) -> Iterator[tuple[dict[str, Any], Cluster]]:
    """How to name the pipeline in a run: the deployed version, pinned, or a variant that goes with the run alone."""
    current = deployed(kubeflow, kind)
    if not current and "image" not in changes:
        raise UserError(f"{PIPELINES[kind]} is not in this Kubeflow. Run 'pacflow deploy', or give --image.")
    cluster = parse_section(Cluster, overlay(current.cluster.model_dump() if current else {}, changes))
    cluster = _suited(kubeflow, cluster)
    account = {"service_account": cluster.service_account}
    if current and cluster == current.cluster:
        yield {"pipeline_id": current.pipeline_id, "version_id": current.version_id, **account}, cluster
    else:
        with _as_file(compiled(kind, cluster)) as file:
            yield {"pipeline_package_path": file, **account}, cluster


def hardware_of(request: SettingsDict) -> SettingsDict:
    return {key: request[key] for key in ("gpus", "nodes", "parallelism") if key in request}


def _pipeline_id(kubeflow: Kubeflow, kind: str) -> str | None:
    with kubeflow.calling() as client:
        pipelines = every(client.list_pipelines, "pipelines", namespace=kubeflow.namespace)
    return next((pipeline.pipeline_id for pipeline in pipelines if _name(pipeline) == PIPELINES[kind]), None)


def _versions(client: Any, pipeline_id: str) -> list[Any]:
    return every(client.list_pipeline_versions, "pipeline_versions", pipeline_id=pipeline_id, sort_by="created_at desc")


def _name(found: Any) -> str:
    return found.name or found.display_name


@contextmanager
def _as_file(spec: bytes) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "pipeline.yaml").write_bytes(spec)
        yield f"{scratch}/pipeline.yaml"
