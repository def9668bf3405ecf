import os
import shutil
from importlib.metadata import version

from pacflow.components.run_folder import Plan
from pacflow.components.running import running
from pacflow.config.presets import resolve
from pacflow.config.request import flatten, overlay, validate
from pacflow.data.survey import survey
from pacflow.models.origin import WEIGHTS_SUFFIXES, architecture_of_file, starting_key
from pacflow.tracking.connection import fail_quickly
from pacflow.tracking.runs import TrackedRun


def configure(run: str) -> str:
    with running(run, "configure") as step:
        folder, files = step.run, step.run.store.files
        request = folder.request()
        asked = validate(request)
        found = survey(files, asked.data)
        if (file := asked.model.backbone).endswith(WEIGHTS_SUFFIXES):
            request = overlay(request, {"model": {"backbone": architecture_of_file(file), "weights": file}})
        gpus = _gpus_here() if asked.gpus is None else asked.gpus
        settings, recipe = resolve(request, found.sizes, gpus)
        weights_key = starting_key(files, settings)
        listing = folder.place / "listing.json"
        listing.write_json(vars(found))
        if not folder.has_plan():  # a retried step keeps its MLflow run
            fail_quickly()
            tracked = TrackedRun.open(
                os.environ.get("MLFLOW_EXPERIMENT_NAME") or settings.name,
                f"{settings.name} {folder.place.name}",
                dict(flatten(settings.model_dump())),
                {"pacflow.folder": run, "pacflow.version": version("pacflow"), "mlflow.note.content": recipe},
            )
            folder.save_plan(Plan(settings, recipe, weights_key, tracked))
        step.status.note = recipe
        return listing.uri


def _gpus_here() -> int:
    if not shutil.which("nvidia-smi"):  # spares importing torch
        return 0
    import torch

    return min(1, torch.cuda.device_count())
