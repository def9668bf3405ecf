"""Adding, withdrawing and restoring a name's labels."""

from collections.abc import Sequence

from pacflow.config.request import SettingsDict, parse_section
from pacflow.config.settings import TableSettings, each_of
from pacflow.data.classes import class_key, likely_meant, spellings
from pacflow.data.inputs import require_plain_names
from pacflow.data.label_history import Label, LabelHistory
from pacflow.data.ledger import ModelFolder
from pacflow.data.listing import Listed, Listing, list_images
from pacflow.data.naming import mapped, name_numbered_classes, sparing_new_names
from pacflow.data.snapshot import image_hash
from pacflow.errors import UserError
from pacflow.registry.lookup import find_model
from pacflow.runs.added_labels import label_history, unmatched_labels
from pacflow.runs.pairing import require_own_model
from pacflow.standalone.decode import DecodeError, decode, deep_levels
from pacflow.store.files import absolute
from pacflow.store.home import open_store


def add_label_files(name: str, locations: list[str], request: SettingsDict) -> str:
    require_own_model(name)
    own = ModelFolder(open_store(), name).last_request().get("data", {})
    class_map = sparing_new_names(each_of(own.get("class_map", [])))
    settings = _table_settings({"class_map": class_map} | request.get("data", {}), request)
    try:
        listings = _list(locations, "labeled", settings)
    except UserError:  # the table may be laid out like those that the name trains from
        usual = {key: own[key] for key in TableSettings.model_fields.keys() - settings.model_fields_set if key in own}
        if not usual:
            raise
        listings = _list(locations, "labeled", settings.model_copy(update=usual))
    name_numbered_classes(listings, _classes(name))
    if not (listed := mapped([file for each in listings for file in each.images if file.label], settings.class_map)):
        raise UserError(
            f"{locations[0]} has no labels. Fill in the table's column 'label', or give a folder of class folders."
        )
    added = add_labels(name, listed, ", ".join(map(absolute, locations)))
    return " ".join([added, *(notice for each in listings for notice in each.notices), "'pacflow retrain' uses them."])


def add_labels(name: str, listed: Sequence[Listed], origin: str) -> str:
    """All or none."""
    require_own_model(name)
    if not listed:
        raise UserError("No image has a label, so nothing was added.")
    history = label_history(open_store(), name)
    classes = spellings([*_classes(name), *(each.label or "" for each in history.current().values())])
    new = {class_key(file.label): file.label for file in listed if file.label and class_key(file.label) not in classes}
    for key, typed in new.items():
        if meant := likely_meant(key, classes, ()):
            raise UserError(f"The label {typed!r} looks like a misspelling of {classes[meant]!r}. Nothing was added.")
    labels: dict[str, Label] = {}
    for file in listed:
        require_plain_names(file, "LABELS")
        content = labeled_picture(history, file)
        label = Label(
            image_hash(content), (classes | new)[class_key(file.label or "")], file.uri, len(content), file.group
        )
        if (other := labels.setdefault(label.image, label)).label != label.label:
            raise UserError(
                f"One picture has two labels: {other.path} is {other.label!r} and {label.path} is {label.label!r}. "
                "Nothing was added."
            )
    with history.model.lock():
        for file in listed:  # read again, since thousands of pictures would not fit in memory
            content = labeled_picture(history, file, is_checked=True)
            if image_hash(content) not in labels:
                raise UserError(f"{file.uri} changed while it was being read. Nothing was added.")
            history.keep(labels[image_hash(content)], content)
        batch = history.append(origin, labels.values())
    added = f"Added {len(labels):,} labels to {name}, as batch {batch.number}."
    return f"{added} New classes: {', '.join(new.values())}." if new else added


def withdraw_labels(name: str, locations: list[str], request: SettingsDict) -> str:
    """Of the pictures at these locations, whatever labels are given with them."""
    require_own_model(name)
    store, settings = open_store(), _table_settings(request.get("data", {}), request)
    history = label_history(store, name)
    listed = [file for each in _list(locations, "unlabeled", settings, allow_missing=True) for file in each.images]
    # A table from `suggest` that was only partly filled in withdraws just what it added.
    is_table = any(file.sha256 for file in listed) and any(file.label for file in listed)
    listed = [file for file in listed if file.label or not is_table]
    present = [file.sha256 or (image_hash(store.files.read(file.uri)) if file.stamp else "") for file in listed]
    with history.model.lock():
        current, waiting = history.current(), unmatched_labels(history.model)
        by_path = {label.path: label for label in current.values()}
        found = [current.get(image) or by_path.get(file.uri) for file, image in zip(listed, present, strict=True)]
        if dropped := waiting.keys() & {file.uri for file in listed}:
            kept = {path: label for path, label in waiting.items() if path not in dropped}
            history.model.labels_by_path.write_json({"format": 1, "labels": kept})
        if not any(found) and not dropped:
            raise UserError(
                f"No image of {locations[0]} has a label that was added to {name}. Labels that come from your own "
                "files are changed in those files."
            )
        changes = {label.image: label._replace(label=None) for label in found if label}
        batch = history.append(f"withdrawal of {', '.join(map(absolute, locations))}", changes.values())
    return f"Withdrew {len(changes) + len(dropped):,} labels from {name}, as batch {batch.number}."


def undo_batch(name: str, number: int) -> str:
    require_own_model(name)
    history = label_history(open_store(), name)
    with history.model.lock():
        if not (changes := history.reversal(number)):
            raise UserError(f"Later batches have changed every label of batch {number}, so there is nothing to undo.")
        batch = history.append(f"undoing of batch {number}", changes)
    return f"Undid batch {number} for {len(changes):,} images, as batch {batch.number}."


def _classes(name: str) -> list[str]:
    return find_model(f"models:/{name}@champion").spec.classes


def _table_settings(data: SettingsDict, request: SettingsDict) -> TableSettings:
    if request.keys() - {"data"} or data.keys() - TableSettings.model_fields.keys():
        raise UserError(f"Here --set takes only {', '.join(f'data.{key}' for key in TableSettings.model_fields)}.")
    return parse_section(TableSettings, data)


def _list(locations: list[str], role: str, settings: TableSettings, allow_missing: bool = False) -> list[Listing]:
    return [
        list_images(open_store().files, absolute(each), "LABELS", role, settings, allow_missing) for each in locations
    ]


def labeled_picture(history: LabelHistory, file: Listed, is_checked: bool = False) -> bytes:
    """The one that the label is about."""
    if file.sha256.isalnum() and (copy := history.copy_of(Label(file.sha256, None, ""))).exists():
        return copy.read()
    try:
        content = open_store().files.read(file.uri)
        if file.sha256 and file.sha256 != image_hash(content):
            raise UserError(
                f"{file.uri} is no longer the picture that was listed. Remove its row, or empty its cell 'sha256' if "
                "the label is for the present one. Nothing was added."
            )
        if not is_checked and deep_levels(content) is None:
            decode(content, 8)
    except FileNotFoundError:
        raise UserError(f"{file.uri} does not exist. Nothing was added.") from None
    except (DecodeError, OSError) as error:
        raise UserError(f"{file.uri} cannot be read ({error}). Nothing was added.") from None
    return content
