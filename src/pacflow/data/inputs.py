"""Listing a run's inputs and checking their classes: all that can be known before any image is read."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, Self

from pacflow.config.auto import Sizes
from pacflow.config.settings import DataSettings
from pacflow.data.classes import class_key, likely_meant, spellings
from pacflow.data.confinement import OUTSIDE, Confined
from pacflow.data.listing import Listed, list_images
from pacflow.data.sampling import stable_sample
from pacflow.errors import UserError, refuse
from pacflow.store.files import Files

_NEED_LABELS = ("source", "labeled", "target", "validation", "test")
_NOT_UTF8 = re.compile("[\ud800-\udfff]")
_CONTROL = re.compile("[\x00-\x1f]")
Complain = Callable[[str], None]


@dataclass
class DataReport:
    inputs: dict[str, list[Listed]]  # by the input's name, with each class in one spelling
    classes: list[str]
    notices: list[str]

    @property
    def sizes(self) -> Sizes:
        """Of the training inputs alone, so that adding a test set changes no automatic setting."""
        counts = {name: len(listed) for name, listed in self.inputs.items() if name not in ("validation", "test")}
        return Sizes(sum(counts.values()), counts.get("unlabeled") or counts.get("target", 0), len(self.classes))

    def changes_since(self, earlier: "DataReport") -> int:
        """How many files were added, removed, altered or labelled otherwise."""
        now, before = (
            {(name, file) for name, listed in found.inputs.items() for file in listed} for found in (self, earlier)
        )
        return len({(name, file.uri) for name, file in now ^ before})

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        inputs = {name: [Listed(*file) for file in listed] for name, listed in fields["inputs"].items()}
        return cls(inputs, fields["classes"], fields["notices"])


def list_inputs(
    files: Files, data: DataSettings, added: Sequence[Listed] = (), complain: Complain = refuse
) -> DataReport:
    """`added` are labelled target images from outside the user's files, whose labels they override."""
    locations, inputs, notices = data.locations(), {}, list[str]()
    files = Confined(files, data.confined_to)
    for name in locations:
        try:
            inputs[name] = _list_input(files, name, data, notices)
        except UserError as error:
            complain(str(error))
    for file in added:
        files.require(file.uri)
    if added:
        inputs["labeled"] = list({file.uri: file for file in (*inputs.get("labeled", []), *added)}.values())

    def names(*wanted: str) -> dict[str, str]:
        return spellings(file.label for name in wanted for file in inputs.get(name, []) if file.label)

    source, classes = names("source"), names("source", "labeled", "target")
    declared = set(map(class_key, data.new_classes))
    for name in [name for name in inputs if name in _NEED_LABELS[1:]]:
        known = source if name in ("labeled", "target") else classes
        _refuse_misspellings(names(name), known, declared, f"--{name} {locations.get(name, '')}".strip(), complain)
    if len(classes) == 1:
        complain(f"Found only the class {next(iter(classes.values()))!r}. Give each class a folder of its own.")
    if source and (target := names("labeled", "target")) and not target.keys() & source.keys() and not declared:
        complain(
            f"No target class ({_some(target.values())}) is named like a source class ({_some(source.values())}). "
            "Use the same names in both, or list the target's classes under data.new_classes."
        )
    if source and (new := classes.keys() - source.keys()):
        notices.append(f"New classes, which only the target has: {_some([classes[key] for key in new])}.")
    for name in "validation", "test":
        if unknown := [spelling for key, spelling in names(name).items() if key not in classes]:
            notices.append(f"--{name} has classes with no training label, whose images are left out: {_some(unknown)}.")
            inputs[name] = [file for file in inputs[name] if class_key(file.label or "") in classes]
    strange = [spelling for key, spelling in names("unlabeled").items() if key not in classes]
    if 0 < len(strange) < len(names("unlabeled")):  # if none is a class, they are just folders
        notices.append(f"Accuracy leaves out the --unlabeled images filed under {_some(strange)}: not classes.")

    spelled = {label: classes.get(class_key(label)) for label in _labels(inputs)}
    inputs = {
        name: [file._replace(label=spelled[file.label]) if file.label else file for file in listed]
        for name, listed in inputs.items()
    }
    return DataReport(inputs, [classes[key] for key in sorted(classes)], notices)


def _list_input(files: Confined, name: str, data: DataSettings, notices: list[str]) -> list[Listed]:
    location = data.locations()[name]
    if not files.allows(location):
        raise UserError(f"--{name}: {location} {OUTSIDE}")
    listed = list_images(files, location, f"--{name}", data.root)
    if name in _NEED_LABELS:
        listed = _labeled_only(listed, f"--{name} {location}", notices)
    elif 0 < data.max_unlabeled < len(listed):
        notices.append(
            f"Using {data.max_unlabeled:,} of {len(listed):,} unlabelled images, favouring recent ones "
            "(data.max_unlabeled)."
        )
        listed = stable_sample(listed, location, data.max_unlabeled, data.half_life_days)
    for file in listed:
        files.require(file.uri)
        if _NOT_UTF8.search(file.uri):
            raise UserError(f"--{name}: the name of {file.uri!a} is not UTF-8. Rename such files, as convmv does.")
        if _CONTROL.search(file.label or ""):
            raise UserError(f"--{name}: the class {file.label!r} of {file.uri!r} has a control character. Rename it.")
    return listed


def _labels(inputs: dict[str, list[Listed]]) -> set[str]:
    return {file.label for listed in inputs.values() for file in listed if file.label}


def _labeled_only(listed: list[Listed], what: str, notices: list[str]) -> list[Listed]:
    with_labels = [file for file in listed if file.label]
    if not with_labels:
        raise UserError(f"{what} has no labels. Put each class in a folder of its own, or give a CSV with path,label.")
    if bare := [file.uri for file in listed if not file.label]:
        notices.append(f"{what}: {len(bare):,} without a class left out, such as {bare[0]}.")
    return with_labels


def _refuse_misspellings(
    found: dict[str, str], known: dict[str, str], declared: set[str], what: str, complain: Complain
) -> None:
    for key in sorted(found.keys() - known.keys() - declared):
        if meant := likely_meant(key, known, found):
            complain(
                f"{what}: the class {found[key]!r} looks like a misspelling of {known[meant]!r}. "
                f"Rename it or, if it is a new class, add --set 'data.new_classes=[{found[key]}]'."
            )


def _some(names: Collection[str], most: int = 8) -> str:
    return ", ".join(sorted(names)[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
