"""Adapt an image classifier to a new domain with few labels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pacflow.api.importing import import_model
    from pacflow.api.loaded_model import Model
    from pacflow.api.models import list_models, promote, rollback
    from pacflow.api.python import (
        RunResult,
        audit,
        check,
        compare,
        distill,
        evaluate,
        label,
        labels,
        load,
        retrain,
        run,
        suggest,
        withdraw,
    )
    from pacflow.errors import RunError, UserError

__all__ = [
    "Model",
    "RunError",
    "RunResult",
    "UserError",
    "audit",
    "check",
    "compare",
    "distill",
    "evaluate",
    "import_model",
    "label",
    "labels",
    "list_models",
    "load",
    "promote",
    "retrain",
    "rollback",
    "run",
    "suggest",
    "withdraw",
]
_ELSEWHERE = {
    **dict.fromkeys(("RunError", "UserError"), "errors"),
    **dict.fromkeys(("list_models", "promote", "rollback"), "api.models"),
    "import_model": "api.importing",
}


def __getattr__(name: str) -> Any:
    """On first use, since every command imports this package and most need no pandas."""
    if name not in __all__:
        raise AttributeError(f"module 'pacflow' has no attribute {name!r}")
    return getattr(import_module(f"pacflow.{_ELSEWHERE.get(name, 'api.python')}"), name)
