"""From the labels that files give to the names of classes: numbered lists, and the class map."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from pacflow.data.classes import class_key
from pacflow.data.listing import Listed, Listing
from pacflow.errors import UserError

_MOSTLY = 0.75


def name_numbered_classes(listings: Sequence[Listing], known: Collection[str] = ()) -> None:
    """The published lists number their classes. A number is named after the folder that most of its images lie in.

    All the lists vote together, so a number that was edited in one of them changes that image's class.
    """
    numbered = [
        each for each in listings if each.is_list and all((file.label or "").isdecimal() for file in each.images)
    ]
    others = {file.label for each in listings if all(each is not own for own in numbered) for file in each.images}
    votes: dict[str | None, Counter[str]] = defaultdict(Counter)
    for file in (file for each in numbered for file in each.images):
        votes[file.label][_folder(file)] += 1
    names = {number: folders.most_common(1)[0][0] for number, folders in votes.items()}
    agreeing = sum(votes[number][name] for number, name in names.items())
    are_classes = {class_key(number or "") for number in names} <= {class_key(name or "") for name in (*others, *known)}
    is_one_each = 1 < len(names) == len(set(names.values()))
    if are_classes or not is_one_each or agreeing < _MOSTLY * sum(folders.total() for folders in votes.values()):
        return
    for each in numbered:
        odd = [file for file in each.images if names[file.label] != _folder(file) and _folder(file) in names.values()]
        if len(odd) > len(each.images) / 2:
            raise UserError(
                f"{each.tables[0]} numbers the classes otherwise than the other lists: it gives {odd[0].uri} the "
                f"number {odd[0].label}, which is {names[odd[0].label]}. Write the classes' names in it."
            )
        each.images = [file._replace(label=names[file.label]) for file in each.images]


def _folder(file: Listed) -> str:
    return file.uri.split("/")[-2]


def sparing_new_names(class_map: Sequence[str]) -> list[str]:
    """For labels that were given to a model, and so may be in the new names already."""
    new = {class_key(entry.partition("=")[2]) for entry in class_map}
    return [entry for entry in class_map if class_key(entry.partition("=")[0]) not in new]


def mapped(listed: list[Listed], class_map: Sequence[str]) -> list[Listed]:
    """Each entry is OLD=NEW. With nothing after the sign, the class's images are left out."""
    names = {class_key(old): new.strip() for old, _, new in (entry.partition("=") for entry in class_map)}
    new = {label: names.get(class_key(label), label) for label in {file.label for file in listed} if label}
    return [
        file._replace(label=new[file.label]) if file.label else file
        for file in listed
        if new.get(file.label or "") != ""
    ]
