"""Checks of an installation. Each returns what it found, or raises with the fix."""

import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from pacflow.config.auto import LARGE_BACKBONE, SMALL_BACKBONE, Sizes
from pacflow.config.presets import resolve
from pacflow.config.request import nest
from pacflow.config.settings import Settings
from pacflow.errors import RunError, explain, unreachable_weights
from pacflow.models.starting import gpus_here, starting_backbone, starting_key
from pacflow.runs.pairing import require_pairing
from pacflow.standalone.spec import THREE_STAGES
from pacflow.store import layout
from pacflow.store.home import open_store, store_exists, store_or_scratch
from pacflow.store.path import StorePath
from pacflow.tracking.connection import connected, is_unused, shown_uri

_SHARED_MEMORY = 2**30


def examine(
    host: str | None, namespace: str | None, gpus: int | None, backbone: str | None
) -> Iterator[tuple[str, bool, str]]:
    checks: dict[str, Callable[[], str]] = {
        "store": _store,
        "MLflow": _mlflow,
        "Kubeflow": lambda: _kubeflow(host, namespace),
        "GPUs": lambda: _gpus(gpus),
        "shared memory": lambda: _shared_memory(gpus),
        "weights": lambda: _weights(backbone, gpus),
    }
    for name, check in checks.items():
        try:
            yield name, True, check()
        except Exception as error:  # one failure must not hide the next
            yield name, False, explain(error)


def _store() -> str:
    store = open_store()
    if not store_exists():
        if (
            not os.access(above := next(folder for folder in Path(store.uri).parents if folder.exists()), os.W_OK)
            or above.is_file()
        ):
            raise RunError(f"{store.uri} cannot be written. Set PACFLOW_STORE to a place that can.")
        return f"{store.uri} will be made by the first run."
    folder = layout.probe(store, uuid.uuid4().hex)
    try:
        with folder.lock():
            (folder / "probe").write(b"probe")
            if [file.read() for file in folder.walk()] != [b"probe"]:
                raise RunError(f"{store.uri} did not give back what was written. Use a consistent S3 server.")
        folder.remove()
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


def _kubeflow(host: str | None, namespace: str | None) -> str:
    if not host:
        return "Not used, since neither --host nor KF_PIPELINES_ENDPOINT is set."
    from pacflow.launch.deployment import deployed
    from pacflow.launch.kubeflow import Kubeflow

    kubeflow = Kubeflow(host, namespace)
    if not (version := deployed(kubeflow, "run")):
        raise RunError(f"{kubeflow.shown} answers, but has no pacflow pipelines. Run 'pacflow deploy'.")
    return f"{kubeflow.shown} has {version.name}, on the image {version.cluster.image}."


def _gpus(wanted: int | None) -> str:
    if wanted == 0 or (wanted is None and not shutil.which("nvidia-smi")):
        return "None is asked for here."
    import torch

    if (found := torch.cuda.device_count()) < (wanted or 1):
        fix = (
            "Check the NVIDIA driver, and that the container was given GPUs"
            if torch.version.cuda
            else "Install its CUDA build"
        )
        raise RunError(f"PyTorch finds {found} of {wanted or 1}. {fix}.")
    return f"{found} x {torch.cuda.get_device_name()}."


def _shared_memory(gpus: int | None) -> str:
    if not Path("/dev/shm").is_dir():
        return "This system has no /dev/shm to outgrow."
    size = shutil.disk_usage("/dev/shm").total
    if size < _SHARED_MEMORY and (gpus or gpus_here()):
        raise RunError(
            f"/dev/shm has {size / 2**20:,.0f} MiB. Give it 4 GiB: --shm-size in Docker, a Memory emptyDir in a pod."
        )
    return f"/dev/shm has {size / 2**20:,.0f} MiB."


def _weights(backbone: str | None, gpus: int | None) -> str:
    request = nest({"data.target": "unused", "model.backbone": backbone})
    settings, _ = resolve(request, Sizes(1, 1, 2), gpus_here() if gpus is None else gpus)
    with store_or_scratch() as store:
        return " ".join(_weights_of(store, candidate) for candidate in settings.candidates())


def _weights_of(store: StorePath, settings: Settings) -> str:
    name, key = settings.model.backbone, starting_key(store.files, settings)
    if name not in (SMALL_BACKBONE, LARGE_BACKBONE, *THREE_STAGES) or layout.starting_weights(store, key).exists():
        return f"{starting_backbone(store, settings, key).architecture} is in the store."
    from huggingface_hub import hf_hub_download  # what timm would fetch, without the seconds that it takes to import

    try:
        hf_hub_download(f"timm/{THREE_STAGES.get(name, name)}", "model.safetensors")
    except Exception as error:  # the hub's and its HTTP client's share no type
        raise unreachable_weights(name, error) from error
    return f"{name} is at hand."
