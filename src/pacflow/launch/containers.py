"""Running kfp's local steps in the project's image."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import docker

from pacflow.config.request import SettingsDict, only, validate
from pacflow.config.study import Study
from pacflow.data.listing import list_images
from pacflow.errors import RunError, UserError
from pacflow.launch.kfp_overrides import start_containers_with
from pacflow.runs.added_labels import label_history, unmatched_labels
from pacflow.runs.record import RunRecord
from pacflow.runs.request import complete
from pacflow.store.files import is_remote
from pacflow.store.home import home

_PASSED_ON = ("AWS_", "MLFLOW_", "PACFLOW_", "OMP_", "HF_TOKEN", "HF_ENDPOINT", "HF_HUB_OFFLINE")
_LABEL = "pacflow.run"


def require_image(image: str) -> None:
    try:
        client = docker.from_env()
        client.ping()
    except docker.errors.DockerException as error:
        raise RunError(f"Docker does not answer ({error}). Start it, or leave out --runner docker.") from None
    try:
        client.images.get(image)
    except docker.errors.ImageNotFound:
        try:
            if "/" not in image:  # a bare name would be looked up among strangers' images
                raise docker.errors.ImageNotFound(image) from None
            client.images.pull(image)
        except docker.errors.APIError:
            raise UserError(
                f"There is no image {image}. Build it with 'make image', or name one with --image."
            ) from None


def contain_steps(run: RunRecord, image: str) -> None:
    """kfp's own function removes a container before it has read its exit status, and then takes that for success."""
    options = _options(run)

    def run_container(client: Any, command: list[str], volumes: dict[str, Any]) -> int:
        container = client.containers.run(
            image, command, detach=True, **options | {"volumes": options["volumes"] | volumes}
        )
        try:
            for line in container.logs(stream=True):
                print(line.decode(errors="replace"), end="")
            return container.wait()["StatusCode"]
        finally:
            container.remove(force=True)

    start_containers_with(run_container)


def remove_containers(run: RunRecord) -> None:
    for container in docker.from_env().containers.list(all=True, filters={"label": f"{_LABEL}={run.id}"}):
        with suppress(docker.errors.APIError):
            container.remove(force=True)


def _options(run: RunRecord) -> dict[str, Any]:
    environment = {name: value for name, value in os.environ.items() if name.startswith(_PASSED_ON)}
    for name, file in ("AWS_CONFIG_FILE", "config"), ("AWS_SHARED_CREDENTIALS_FILE", "credentials"):
        environment.setdefault(name, str(Path.home() / ".aws" / file))
    is_study = run.about.kind == "study"
    requests = [cell.request for cell in Study.parse(run.request()).cells()] if is_study else [run.request()]
    read = {value for name, value in environment.items() if name.startswith("AWS_") and value.startswith("/")}
    for request in {str(only(request, "data", "model", "start")): request for request in requests}.values():
        with suppress(UserError, RunError):  # the first step will say what is wrong
            read |= _inputs(run, request)
    written = {str(home()), *([] if is_remote(run.store.uri) else [run.store.uri])}
    volumes = {path: {"bind": path, "mode": "ro"} for path in _outermost(read) if not _is_below(path, written)}
    gpus = max(int(request.get("gpus", 0)) for request in requests)
    return {
        "environment": environment,
        "volumes": volumes | {path: {"bind": path, "mode": "rw"} for path in written},
        "user": f"{os.getuid()}:{os.getgid()}",  # so that what it writes is the user's
        "network_mode": "host",  # the servers may be on loopback
        "shm_size": "4g",
        "labels": {_LABEL: run.id},
        "device_requests": [docker.types.DeviceRequest(count=gpus, capabilities=[["gpu"]])] if gpus else [],
    }


def _inputs(run: RunRecord, request: SettingsDict) -> set[str]:
    """The inputs, and the folders to which their label files and links lead."""
    settings = validate(complete(run.store, request, run.about.kind == "retrain").request)
    data, locations = settings.data, {settings.model.weights, settings.start.model or ""}
    files = list(unmatched_labels(label_history(run.store, settings.name).model))
    for name, location in ((name, each) for name, given in data.locations().items() for each in given):
        if not is_remote(location):
            locations.add(location)
            with suppress(UserError):
                files += [file.uri for file in list_images(run.store.files, location, "", name, data).images]
    local = [Path(file) for file in files if not is_remote(file)]
    folders = {str(path.parent) for file in local for path in (file, file.resolve())}
    return {path for path in (*locations, *folders, data.root) if path and path.startswith("/")}


def _is_below(path: str, folders: set[str]) -> bool:
    return any(str(above) in folders for above in (Path(path), *Path(path).parents))


def _outermost(paths: set[str]) -> list[str]:
    return [path for path in paths if Path(path).exists() and not _is_below(str(Path(path).parent), paths)]
