"""The class of a request's settings: PAC's own, or with all that the other methods declare."""

from functools import cache
from typing import Any, Literal, get_args

from pydantic import Field, create_model

from pacflow.config.declarations import all_declared
from pacflow.config.settings import Method, NetworkSettings, Pretext, Settings


def settings_class(values: dict[str, Any]) -> type[Settings]:
    """The full one loads torch, so it serves only where the values name something that the plain one lacks."""
    network = values["network"] if isinstance(values.get("network"), dict) else {}
    pretexts = [section.get("pretext", "none") for section in (values, network)]
    is_plain = values.get("method", "pac") in get_args(Method) and all(name in get_args(Pretext) for name in pretexts)
    return Settings if is_plain and values.keys() <= Settings.model_fields.keys() else full_settings_class()


@cache
def full_settings_class() -> type[Settings]:
    declared = all_declared()
    methods, pretexts = (
        [name for name in sorted(declared) if declared[name].is_pretext == kind] for kind in (False, True)
    )
    pretext = _choice([*pretexts, "none"], "rotation", "Pretraining")
    network = create_model("NetworkSettings", __base__=NetworkSettings, pretext=pretext)
    sections: dict[str, Any] = {kind.key: (kind, kind()) for each in declared.values() for kind in each.sections}
    method = _choice(methods, "pac", "How to learn from the unlabelled images")
    return create_model(
        "Settings", __base__=Settings, method=method, pretext=pretext, network=(network, network()), **sections
    )


def _choice(names: list[str], default: str, meaning: str) -> Any:
    return Literal[tuple(names)], Field(default, description=f"{meaning}: {', '.join(names)}.")
