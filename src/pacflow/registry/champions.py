"""Which version is served. MLflow cannot compare and swap an alias, so every move is made under a lock in the store."""

import json
from contextlib import AbstractContextManager
from typing import Any

from pacflow.data.ledger import ModelFolder
from pacflow.errors import OutOfDate, UserError
from pacflow.registry.versions import (
    CHALLENGER,
    CHAMPION,
    DECISION,
    REASON,
    Version,
    aliases,
    find_version,
    registered_model,
    require_model,
    version_if_any,
)
from pacflow.store.home import open_store
from pacflow.store.path import StorePath
from pacflow.tracking.connection import registry
from pacflow.tracking.webhook import notify

ROLLED_BACK, BY_HAND = "rolled back", "promoted by hand"
_EARLIER, _LAST_ROLLBACK = "pacflow.earlier_champions", "pacflow.rolled_back"
_REMEMBERED = 50


def champion_lock(store: StorePath, name: str) -> AbstractContextManager[None]:
    """Hold this from reading who the champion is until after replacing it."""
    return ModelFolder(store, name).place.lock()


def champion(name: str) -> Version | None:
    number = aliases(name).get(CHAMPION)
    return find_version(name, number) if number else None


def earlier_champions(name: str, model: Any = None) -> list[int]:
    """The latest last. `model` is MLflow's record of the name, if that is at hand."""
    return json.loads((model or registered_model(name)).tags.get(_EARLIER, "[]"))


def last_rollback(name: str) -> Version | None:
    """The version that a person took out of service, if nothing has been promoted since."""
    number = registered_model(name).tags.get(_LAST_ROLLBACK, "none")
    return None if number == "none" else version_if_any(name, int(number))


def set_champion(version: Version) -> None:
    held, earlier = aliases(version.name), earlier_champions(version.name)
    if held.get(CHAMPION, version.number) != version.number:
        earlier.append(held[CHAMPION])
    _move(version, [number for number in earlier if number != version.number], rolled_back="none")
    if held.get(CHALLENGER) == version.number:
        with registry() as client:
            client.delete_registered_model_alias(version.name, CHALLENGER)


def keep_as_challenger(version: Version) -> None:
    with registry() as client:
        client.set_registered_model_alias(version.name, CHALLENGER, str(version.number))


def promote(store: StorePath, name: str, number: int, replacing: int | None = None) -> str:
    """With `replacing`, only if that is still the champion."""
    version = find_version(name, number)
    with champion_lock(store, name):
        if (current := aliases(name).get(CHAMPION)) == number:
            return f"Version {number} of {name} is the champion already."
        if replacing is not None and replacing != (current or 0):
            raise OutOfDate(f"Version {current} has become the champion meanwhile, so nothing was changed.")
        said = f" Before that: {version.tags[DECISION]}." if DECISION in version.tags else ""
        set_champion(version)
        version.tag({DECISION: BY_HAND, REASON: f"A person chose it.{said}"})
    return _announce("promoted", version, f"Version {number} of {name} is now the champion.")


def rollback(store: StorePath, name: str, expected: tuple[int, int] | None = None) -> str:
    """With `expected`, only if those are still the champion and the one before it."""
    require_model(name)
    with champion_lock(store, name):
        current = aliases(name).get(CHAMPION, 0)
        earlier = [number for number in earlier_champions(name) if number != current and version_if_any(name, number)]
        if expected and expected != (current, *earlier[-1:]):
            if current == expected[1] and (undone := last_rollback(name)) and undone.number == expected[0]:
                return f"Version {current} of {name} is the champion again already."
            raise OutOfDate(f"The champion has changed meanwhile, and is version {current}. Nothing was rolled back.")
        if not current or not earlier:
            raise UserError(f"{name} has had no earlier champion. 'pacflow promote' takes any version.")
        restored = find_version(name, earlier.pop())
        find_version(name, current).tag(
            {DECISION: ROLLED_BACK, REASON: f"A person went back to version {restored.number}."}
        )
        _move(restored, earlier, rolled_back=str(current))
    text = f"Version {restored.number} of {name} is the champion again; version {current} was rolled back."
    return _announce("rolled_back", restored, text)


def _move(version: Version, earlier: list[int], rolled_back: str) -> None:
    open_store().files.confirm_locks()
    with registry() as client:
        client.set_registered_model_tag(version.name, _EARLIER, json.dumps(earlier[-_REMEMBERED:]))
        client.set_registered_model_tag(version.name, _LAST_ROLLBACK, rolled_back)
        client.set_registered_model_alias(version.name, CHAMPION, str(version.number))


def _announce(event: str, version: Version, text: str) -> str:
    notify(event, text, name=version.name, model_uri=version.uri)
    return text
