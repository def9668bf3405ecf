"""Listing a run's inputs and checking their classes: all that can be known before any image is read."""

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from pacflow.config.auto import Sizes
from pacflow.config.settings import DataSettings
from pacflow.data.classes import class_key, likely_meant, sorting_key, spellings
from pacflow.data.confinement import OUTSIDE, Confined
from pacflow.data.listing import Listed, Listing, list_images
from pacflow.data.naming import mapped, name_numbered_classes, sparing_new_names
from pacflow.data.sampling import stable_sample
from pacflow.data.snapshot import image_hash
from pacflow.errors import UserError, refuse
from pacflow.store.files import Files

ADDED = "added"  # the input that holds the labels given in pacflow
_NEED_LABELS = ("source", "labeled", "target", "validation", "test")
_NOT_UTF8 = re.compile("[\ud800-\udfff]")
_CONTROL = re.compile("[\x00-\x1f]")
Complain = Callable[[str], None]


@dataclass
class DataReport:
    inputs: dict[str, list[Listed]]  # by the input's name, with each class in one spelling
    classes: list[str]
    notices: list[str]
    known: int = 0  # the first so many classes are those of the model to start from

    @property
    def sizes(self) -> Sizes:
        """Of the training inputs alone, so that adding a test set changes no automatic setting."""
        counts = {name: len(listed) for name, listed in self.inputs.items() if name not in ("validation", "test")}
        return Sizes(sum(counts.values()), counts.get("unlabeled") or counts.get("target", 0), len(self.classes))

    def changes_since(self, earlier: "DataReport") -> int:
        """How many files were added, removed, altered or labelled otherwise."""
        now, before = (
            {
                (name, file._replace(uri=file.sha256) if name == ADDED else file)  # the store may have moved
                for name, listed in found.inputs.items()
                for file in listed
            }
            for found in (self, earlier)
        )
        return len({(name, file.uri) for name, file in now ^ before})

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        inputs = {name: [Listed(*file) for file in listed] for name, listed in fields["inputs"].items()}
        return cls(inputs, fields["classes"], fields["notices"], fields.get("known", 0))


def list_inputs(
    files: Files,
    data: DataSettings,
    added: Sequence[Listed] = (),
    complain: Complain = refuse,
    known: Sequence[str] = (),
) -> DataReport:
    """`added` are the labels that were given in pacflow. They override those in the user's files.
    `known` are the classes of the model to start from, which keep their order and their spelling."""
    locations, notices = data.locations(), list[str]()
    files, listings = Confined(files, data.confined_to), dict[str, list[Listing]]()
    for name, location in ((key, each) for key, given in locations.items() for each in given):
        try:
            listings.setdefault(name, []).append(_list_location(files, name, location, data))
        except UserError as error:
            complain(str(error))
    name_numbered_classes([listing for parts in listings.values() for listing in parts], known)
    inputs = {name: _merged(name, parts, data, notices) for name, parts in listings.items() if parts}
    used = {class_key(file.label or "") for parts in listings.values() for each in parts for file in each.images}
    for old in [entry.partition("=")[0] for entry in data.class_map]:
        if class_key(old) not in used:
            notices.append(f"data.class_map renames {old!r}, but no input has that class.")
    if added:
        inputs["labeled"] = _not_overridden(files, inputs.get("labeled", []), added)
        inputs[ADDED] = mapped(list(added), sparing_new_names(data.class_map))

    def names(*wanted: str) -> dict[str, str]:
        return spellings(file.label for name in wanted for file in inputs.get(name, []) if file.label)

    own, declared = {class_key(name): name for name in known}, set(map(class_key, data.new_classes))
    source, classes = names("source") | own, names("source", "labeled", "target", ADDED) | own
    for name in [name for name in inputs if name in _NEED_LABELS]:
        beside = {"source": own, "labeled": source, "target": source}.get(name, classes)
        _refuse_misspellings(names(name), beside, declared, " ".join([f"--{name}", *locations.get(name, [])]), complain)
    if len(classes) == 1:
        complain(f"Found only the class {next(iter(classes.values()))!r}. Give each class a folder of its own.")
    given, target = names("source", "labeled", "target", ADDED), names("labeled", "target", ADDED)
    if own and given and not given.keys() & own.keys() and not declared:
        complain(
            f"No class of the images ({_some(given.values())}) is named like one of the model's ({_some(known)}). "
            "Match them with --class-map OLD=NEW, or import the model with --classes."
        )
    elif source and target and not target.keys() & source.keys() and not declared:
        complain(
            f"No target class ({_some(target.values())}) is named like a source class ({_some(source.values())}). "
            "Match them with --class-map OLD=NEW, or list the target's classes under data.new_classes."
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
    others = sorted((name for key, name in classes.items() if key not in own), key=sorting_key)
    if own and others:
        notices.append(f"The model's {len(own):,} outputs are followed by new ones, for {_some(others)}.")
    return DataReport(inputs, [*known, *others], notices, len(known))


def _list_location(files: Confined, name: str, location: str, data: DataSettings) -> Listing:
    if not files.allows(location):
        raise UserError(f"--{name}: {location} {OUTSIDE}")
    listing = list_images(files, location, f"--{name}", name, data)
    if name in _NEED_LABELS:
        listing.images = _labeled_only(listing.images, f"--{name} {location}", listing.notices)
    for file in listing.images:
        files.require(file.uri)
        require_plain_names(file, f"--{name}")
    return listing


def require_plain_names(file: Listed, what: str) -> None:
    if _NOT_UTF8.search(file.uri):
        raise UserError(f"{what}: the name of {file.uri!a} is not UTF-8. Rename such files, as convmv does.")
    if _CONTROL.search(file.label or ""):
        raise UserError(f"{what}: the class {file.label!r} of {file.uri!r} has a control character. Rename it.")


def _merged(name: str, parts: list[Listing], data: DataSettings, notices: list[str]) -> list[Listed]:
    notices += [notice for part in parts for notice in part.notices]
    listed, seen = [], set[str]()
    for part in parts:  # one location may lie within another
        listed += [file for file in part.images if file.uri not in seen]
        seen |= {file.uri for file in part.images}
    listed = mapped(listed, data.class_map)
    if name not in _NEED_LABELS and 0 < data.max_unlabeled < len(listed):
        notices.append(
            f"Using {data.max_unlabeled:,} of {len(listed):,} unlabelled images, favouring recent ones "
            "(data.max_unlabeled)."
        )
        listed = stable_sample(listed, data.locations()[name][0], data.max_unlabeled, data.half_life_days)
    return listed


def _not_overridden(files: Files, labeled: list[Listed], added: Sequence[Listed]) -> list[Listed]:
    """So a class that was corrected away does not linger. Only a file of the same size can be the same picture."""
    sizes, images = {file.size for file in added}, {file.sha256 for file in added}

    def is_overridden(file: Listed) -> bool:
        with suppress(OSError):
            return file.size in sizes and image_hash(files.read(file.uri)) in images
        return False

    return [file for file in labeled if not is_overridden(file)]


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
