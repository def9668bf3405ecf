"""PyTorch models that others logged to MLflow."""

from pathlib import Path
from textwrap import shorten

from pacflow.errors import UserError
from pacflow.models.checkpoints import TRUST, Checkpoint
from pacflow.tracking.connection import connected


def is_mlflow_model(location: str) -> bool:
    return location.startswith(("models:/", "runs:/")) or Path(location, "MLmodel").exists()


def read_mlflow_model(location: str, is_trusted: bool) -> Checkpoint:
    if not is_trusted:
        raise UserError(f"{location} is an MLflow model, which may be a pickle. {TRUST}")
    with connected():
        import mlflow.pytorch

        try:
            return Checkpoint(dict(mlflow.pytorch.load_model(location, map_location="cpu").state_dict()))
        except Exception as error:  # unpickling raises whatever the model's own code does
            raise UserError(f"{location} cannot be loaded as a PyTorch model: {shorten(str(error), 200)}") from None
