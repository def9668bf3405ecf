"""From a data set's name and root folder to a run's inputs."""

from pacflow.config.datasets import DATASETS
from pacflow.config.request import SettingsDict, overlay, validate
from pacflow.data.classes import class_key
from pacflow.data.confinement import Confined
from pacflow.errors import UserError
from pacflow.store.files import Files

_OTHER_NAMES = {"real world": "real", "realworld": "real"}
_VALIDATION_SHOTS = 3


def with_published_inputs(files: Files, request: SettingsDict) -> SettingsDict:
    """The published split if its lists are there, and otherwise one drawn in the same way."""
    data = validate(request).data
    if not data.dataset:
        return request
    files = Confined(files, data.confined_to)
    dataset, root = DATASETS[data.dataset], str(data.root)
    folders = [f"{root}/{name}" for name in ("lists", f"txt/{dataset.lists}", "txt")] + [root]

    def published(name: str) -> str | None:
        return next((uri for folder in folders if files.stat(uri := f"{folder}/{name}.txt")), None)

    def spelled(domain: str | None) -> str:
        key = class_key(domain or "")
        if found := [name for name in dataset.domains if class_key(name) == _OTHER_NAMES.get(key, key)]:
            return found[0]
        raise UserError(f"{data.dataset} has no domain {domain!r}. It has {', '.join(dataset.domains)}.")

    def whole(domain: str) -> str:
        if listed := published(f"labeled_source_images_{domain}"):
            return listed
        if data.dataset == "domainnet":
            raise UserError(
                f"DomainNet's 126 classes are known only from its published lists. Put them in {folders[0]}."
            )
        for name in files.children(root):
            key = class_key(name.rstrip("/"))
            if name.endswith("/") and _OTHER_NAMES.get(key, key) == class_key(domain):
                return f"{root}/{name.rstrip('/')}"
        raise UserError(f"data.root: {root} has neither a folder {domain} nor a list of its images.")

    target = spelled(data.target_domain)
    inputs: SettingsDict = {"holdout_share": 0, "max_unlabeled": 0, "near_duplicates": False}
    if data.source_domain not in (None, "none"):
        inputs["source"] = whole(spelled(data.source_domain))
    lists = {name: published(f"{name}_target_images_{target}_{data.shots}") for name in ("labeled", "unlabeled")}
    if all(lists.values()):
        validation = published(f"validation_target_images_{target}_{_VALIDATION_SHOTS}")
        inputs |= lists | ({"validation": validation} if validation else {})
    else:
        inputs |= {"target": whole(target), "test_share": 0, "validation_shots": _VALIDATION_SHOTS * bool(data.shots)}
    return overlay({"data": inputs}, request)
