"""Drawing a few-shot split from a fully labelled target."""

from pacflow.config.settings import DataSettings
from pacflow.data.inputs import Complain
from pacflow.data.snapshot import Entry, Role
from pacflow.errors import refuse
from pacflow.store.path import content_key


def draw_split(
    target: list[Entry], taken: set[str], data: DataSettings, seed: int, complain: Complain = refuse
) -> list[Entry]:
    """Give each distinct image one role. Images in `taken` already have one, in another input."""
    distinct = {entry.image: entry for entry in target if entry.image not in taken}
    by_class: dict[str | None, list[Entry]] = {entry.label: [] for entry in target}
    # Ordered by hash, so the split depends on neither file names nor the order of listing.
    for entry in sorted(distinct.values(), key=lambda entry: content_key(seed, entry.image)):
        by_class[entry.label].append(entry)

    split = []
    for label, entries in by_class.items():
        rest = len(entries) - data.shots - data.validation_shots
        if rest < 0:
            complain(
                f"--target: the class {label!r} needs {data.shots + data.validation_shots} images that differ from "
                f"each other and from the other inputs, and has {len(entries)}. Lower --shots or add images."
            )
            continue
        tested = round(rest * data.test_share)
        counts: dict[Role, int] = {
            "labeled": data.shots,
            "validation": data.validation_shots,
            "test": tested,
            "unlabeled": rest - tested,
        }
        roles = [role for role, count in counts.items() for _ in range(count)]
        split += [entry._replace(role=role) for entry, role in zip(entries, roles, strict=True)]
    return split
