"""What a method or a pretext task says about itself, and finding that by its name."""

import importlib
from typing import Any, ClassVar

from pacflow.config.method_settings import ConsistencySettings, MethodSettings

_DECLARED: dict[str, type["Declaration"]] = {}


class Declaration:
    """A subclass that sets `name` can be chosen by it."""

    name: ClassVar[str]
    title: ClassVar[str] = ""  # if it is not the name in capitals
    is_pretext: ClassVar[bool] = False
    sections: ClassVar[tuple[type[MethodSettings], ...]] = ()  # the settings that it reads
    needs_source: ClassVar[bool] = False
    needs_pixels: ClassVar[bool] = False  # so it cannot run on cached features

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" in vars(cls):
            _DECLARED[cls.name] = cls

    @classmethod
    def paper_recipe(cls, backbone: str) -> dict[str, Any]:
        """Where its published recipe differs from PAC's."""
        return {}

    @classmethod
    def builds_on(cls, settings: Any) -> list[str]:
        """Other methods that it runs, and whose settings it therefore reads."""
        return []


class ConsistencyDeclaration(Declaration):
    sections = (ConsistencySettings,)


# The presets are made of these. They are known here, so that an ordinary request is checked without loading torch.
_OWN = {"s+t": Declaration, "rotation": Declaration, "none": Declaration}
_OWN |= dict.fromkeys(("pac", "cr", "consistency"), ConsistencyDeclaration)


def declaration(name: str) -> type[Declaration]:
    return _OWN.get(name) or all_declared()[name]


def all_declared() -> dict[str, type[Declaration]]:
    importlib.import_module("pacflow.methods")  # each of its files declares itself, as a plug-in does
    return _DECLARED
