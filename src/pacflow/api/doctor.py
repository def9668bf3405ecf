"""Checks of an installation. Each returns what it found, or raises with the fix."""

import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from pacflow.config.auto import LARGE_BACKBONE, SMALL_BACKBONE, Sizes
from pacflow.config.presets import resolve
from pacflow.config.request import nest
from pacflow.config.settings import Settings
from pacflow.errors import RunError, UserError, explain, unreachable_weights
from pacflow.models.starting import gpus_here, starting_backbone, starting_key
from pacflow.runs.pairing import require_pairing
from pacflow.standalone.spec import THREE_STAGES
from pacflow.store import layout
from pacflow.store.files import is_remote
from pacflow.store.home import open_store, store_exists, store_or_scratch
from pacflow.store.path import StorePath
from pacflow.store.s3 import S3Files
from pacflow.tracking.connection import connected, is_unused, shown_uri

if TYPE_CHECKING:
    from pacflow.launch.deployment import Deployed

_SHARED_MEMORY = 2**30


def examine(
    host: str | None, namespace: str | None, gpus: int | None, backbone: str | None
) -> Iterator[tuple[str, bool, str]]:
    @cache
    def deployment() -> Deployed | None:
        return _deployed(host, namespace) if host else None

    def runs_gpus() -> int:
        """A cluster's runs may have GPUs where this check has none, and so want other weights."""
        with suppress(RunError, UserError):  # Kubeflow's own check tells of that
            if version := deployment():
                return version.cluster.gpus
        return gpus_here() if gpus is None else gpus

    checks: dict[str, Callable[[], str]] = {
        "store": _store,
        "MLflow": _mlflow,
        "Kubeflow": lambda: _kubeflow(deployment()),
        "GPUs": lambda: _gpus(gpus),
        "shared memory": lambda: _shared_memory(gpus),
        "weights": lambda: _weights(backbone, runs_gpus()),
    }
    for name, passed, text in _each(checks):
        yield name, passed, text
        if name == "GPUs" and passed and _wants_gpus(gpus):
            yield from _fast_paths()


def _each(checks: dict[str, Callable[[], str]]) -> Iterator[tuple[str, bool, str]]:
    for name, check in checks.items():
        try:
            yield name, True, check()
        except Exception as error:  # one failure must not hide the next
            yield name, False, explain(error)


def _fast_paths() -> Iterator[tuple[str, bool, str]]:
    import torch

    from pacflow.models.hardware import choose_device
    from pacflow.training.gpu_checks import GpuChecks, made_up

    with made_up(1, "resnet18", 128) as fitting:
        yield from _each(GpuChecks(fitting, choose_device(1)).by_name(torch.cuda.device_count()))


def _store() -> str:
    store = open_store()
    if not store_exists():
        above = next(folder for folder in Path(store.uri).parents if folder.exists())
        if above.is_file() or not os.access(above, os.W_OK):
            raise RunError(f"{store.uri} cannot be written. Set PACFLOW_STORE to a place that can.")
        return f"{store.uri} will be made by the first run."
    folder = layout.probe(store, uuid.uuid4().hex)
    try:
        with folder.lock():
            (folder / "probe").write(b"probe")
            if [file.read() for file in folder.walk()] != [b"probe"]:
                raise RunError(f"{store.uri} did not give back what was written. Use a consistent S3 server.")
        folder.remove()
        files, probe = store.files, layout.probe(store, uuid.uuid4().hex).uri
        if isinstance(files, S3Files) and is_remote(probe) and not files.excludes(probe):
            raise RunError(
                f"The server of {store.uri} ignores conditional writes, so two runs could take one lock. Use one that "
                "heeds If-Match and If-None-Match, such as AWS S3, SeaweedFS 4 or MinIO."
            )
    except OSError as error:
        raise RunError(
            f"{store.uri} cannot be written ({error.strerror}). Set PACFLOW_STORE to a place that can."
        ) from None
    return f"{store.uri} can be written, listed, read and locked."


def _mlflow() -> str:
    if not is_unused():
        with connected() as client:
            client.search_registered_models(max_results=1)
    with suppress(RunError):  # the store's own check tells of that
        require_pairing(open_store())
    return f"{shown_uri()} {'will be made by the first run' if is_unused() else 'answers'}."


def _kubeflow(version: Deployed | None) -> str:
    if not version:
        return "Not used, since neither --host nor KF_PIPELINES_ENDPOINT is set."
    return f"It has {version.name}, on the image {version.cluster.image}."


def _deployed(host: str, namespace: str | None) -> Deployed:
    from pacflow.launch.deployment import deployed
    from pacflow.launch.kubeflow import Kubeflow

    kubeflow = Kubeflow(host, namespace)
    if not (version := deployed(kubeflow, "run")):
        raise RunError(f"{kubeflow.shown} answers, but has no pacflow pipelines. Run 'pacflow deploy'.")
    return version


def _wants_gpus(wanted: int | None) -> bool:
    return bool(shutil.which("nvidia-smi") if wanted is None else wanted)


def _gpus(wanted: int | None) -> str:
    if not _wants_gpus(wanted):
        return "None is asked for here."
    import torch

    from pacflow.models.hardware import require_gpus

    require_gpus(wanted or 1)
    return f"{torch.cuda.device_count()} x {torch.cuda.get_device_name()}."


def _shared_memory(gpus: int | None) -> str:
    if not Path("/dev/shm").is_dir():
        return "This system has no /dev/shm to outgrow."
    size = shutil.disk_usage("/dev/shm").total
    if size < _SHARED_MEMORY and (gpus or gpus_here()):
        raise RunError(
            f"/dev/shm has {size / 2**20:,.0f} MiB. Give it 4 GiB: --shm-size in Docker, a Memory emptyDir in a pod."
        )
    return f"/dev/shm has {size / 2**20:,.0f} MiB."


def _weights(backbone: str | None, gpus: int) -> str:
    request = nest({"data.target": "unused", "model.backbone": backbone})
    settings, _ = resolve(request, Sizes(1, 1, 2), gpus)
    with store_or_scratch() as store:
        return " ".join(_weights_of(store, candidate) for candidate in settings.candidates())


def _weights_of(store: StorePath, settings: Settings) -> str:
    name, key = settings.model.backbone, starting_key(store.files, settings)
    if name not in (SMALL_BACKBONE, LARGE_BACKBONE, *THREE_STAGES) or layout.starting_weights(store, key).exists():
        return f"{starting_backbone(store, settings, key).architecture} is in the store."
    from huggingface_hub import hf_hub_download  # what timm would fetch, without the seconds that it takes to import

    from pacflow.models.hub import limit_hub_timeout

    limit_hub_timeout()
    try:
        hf_hub_download(f"timm/{THREE_STAGES.get(name, name)}", "model.safetensors")
    except Exception as error:  # the hub's and its HTTP client's share no type
        raise unreachable_weights(name, error) from error
    return f"{name} is at hand."
