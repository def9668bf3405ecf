"""One small file for each method and pretext task. Importing a file declares what is in it."""

import importlib
import pkgutil

from torch import nn

from pacflow.config.declarations import all_declared
from pacflow.config.settings import Settings
from pacflow.methods.auxiliary import WithAuxiliaries
from pacflow.methods.objective import Objective
from pacflow.methods.vat import Vat
from pacflow.standalone.classifier import Head

for module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{module.name}")
_OBJECTIVES = {name: declared for name, declared in all_declared().items() if issubclass(declared, Objective)}
METHODS = {name: objective for name, objective in _OBJECTIVES.items() if not objective.is_pretext}
PRETEXTS = {name: objective for name, objective in _OBJECTIVES.items() if objective.is_pretext}


def build_method(features: nn.Module, head: Head, settings: Settings) -> Objective:
    objective = (Vat if settings.uses_vat else METHODS[settings.method])(features, head, settings)
    return WithAuxiliaries(objective) if settings.auxiliary else objective
