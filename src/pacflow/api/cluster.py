"""Compiling the pipelines, deploying them to Kubeflow, and running them there."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pacflow.api.outputs import require_harmless, write_output
from pacflow.api.requests import check_request, read_schedules
from pacflow.components.declaration import IMAGE
from pacflow.config.cluster import Cluster
from pacflow.config.request import SettingsDict, parse_section
from pacflow.launch import deployment, submission
from pacflow.launch.compiling import PIPELINES, compiled, compiled_components
from pacflow.launch.kubeflow import Kubeflow
from pacflow.launch.local import Watch
from pacflow.launch.submission import Submitted
from pacflow.runs.record import Kind
from pacflow.scheduling.recurring import RecurringRuns

_OWNER = "pacflow deploy"


def compile_to(folder: Path, changes: SettingsDict, read_from: Path | None = None) -> list[Path]:
    """Returns the pipelines' files. Each component alone goes below them."""
    cluster, files = _cluster(changes), {kind: folder / f"{name}.yaml" for kind, name in PIPELINES.items()}
    contents = {
        folder / "components" / f"{name}.yaml": spec for name, spec in compiled_components(cluster.image).items()
    }
    contents |= {file: compiled(kind, cluster) for kind, file in files.items()}
    for file in contents:
        require_harmless(str(file), None, [str(read_from)] if read_from else [])
    for file, content in contents.items():
        write_output(str(file), content)
    return list(files.values())


def deploy(kubeflow: Kubeflow, changes: SettingsDict, schedules: Path | None) -> Iterator[tuple[str, ...]]:
    """Yields each thing's name and what became of it, as it is done."""
    cluster, planned = _cluster(changes), read_schedules(schedules) if schedules else None
    for kind in PIPELINES:
        version, changed = deployment.deploy(kubeflow, kind, cluster)
        link = kubeflow.link(f"pipelines/details/{version.pipeline_id}")
        yield version.name, "uploaded" if changed else "unchanged", link
    if planned is not None:
        recurring = RecurringRuns(kubeflow, owner=_OWNER)
        for schedule in planned:
            recurring.put(schedule)
            yield schedule.name, "scheduled", schedule.cron
        for name in sorted(recurring.owned() - {schedule.name for schedule in planned}):
            recurring.delete(name)
            yield name, "no longer scheduled"


def undeploy(kubeflow: Kubeflow) -> Iterator[tuple[str, str]]:
    """Without the servers that the chart named, a schedule could only fail. Those that people made are kept."""
    recurring = RecurringRuns(kubeflow, owner=_OWNER)
    owned = recurring.owned()
    for name in sorted({schedule.name for schedule in recurring.list()}):
        if name in owned:
            recurring.delete(name)
            yield name, "no longer scheduled"
        else:
            recurring.pause(name, True)
            yield name, "paused"


def submit(kubeflow: Kubeflow, kind: Kind, request: SettingsDict, changes: SettingsDict) -> Submitted:
    check_request(kind, request)
    return submission.submit(kubeflow, kind, request, changes)


def wait(kubeflow: Kubeflow, submitted: Submitted, watch: Watch) -> dict[str, Any]:
    """The run's outcome. Raises its failure."""
    return submitted._asdict() | submission.wait(kubeflow, submitted, watch)


def state_of(kubeflow: Kubeflow, job: str) -> str:
    """Kubeflow's word, for a run whose first step has not reached the store."""
    return submission.state_of(kubeflow, job)


def _cluster(changes: SettingsDict) -> Cluster:
    return parse_section(Cluster, {"image": IMAGE} | changes)
