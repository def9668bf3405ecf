"""Removing what no kept version needs, after showing it."""

from collections import Counter
from dataclasses import dataclass

from pacflow.registry.versions import all_versions
from pacflow.runs.cleanup import Item, find_garbage, kept_versions, remove, store_to_itself
from pacflow.runs.pairing import require_pairing
from pacflow.store.home import open_store, store_exists


@dataclass(frozen=True)
class Cleanup:
    keep: int
    kept: list[str]  # the versions' URIs
    items: list[Item]

    def sizes(self) -> dict[str, int]:
        """In bytes, by kind."""
        sizes = Counter[str]()
        for item in self.items:
            sizes[item.what] += item.size
        return sizes


def plan_cleanup(keep: int) -> Cleanup:
    if not store_exists():
        return Cleanup(keep, [], [])
    require_pairing(open_store())
    with store_to_itself(open_store()):
        return _find(keep)


def clean_up(planned: Cleanup) -> int:
    """Returns the bytes freed. A run may have come and gone since the plan, so it is checked again."""
    shown = {item.place.uri: item for item in planned.items}
    with store_to_itself(open_store()):
        return remove([item for item in _find(planned.keep).items if item == shown.get(item.place.uri)])


def _find(keep: int) -> Cleanup:
    versions = all_versions()
    kept = kept_versions(versions, {version.name: keep for version in versions})
    return Cleanup(keep, [version.uri for version in kept], find_garbage(open_store(), versions, kept))
