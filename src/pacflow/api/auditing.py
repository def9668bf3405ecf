"""Looking for wrong labels."""

from collections import defaultdict
from typing import NamedTuple

from pacflow.api.files import labeled_images
from pacflow.api.outputs import require_harmless, write_output
from pacflow.data.listing import Listed, Listing
from pacflow.data.tables import as_csv
from pacflow.errors import UserError
from pacflow.progress import Progress, silent
from pacflow.registry.lookup import find_model, registered_name
from pacflow.store.home import open_path, store_or_scratch

_FEWEST = 4


class Suspect(NamedTuple):
    path: str
    label: str
    guess: str  # the likeliest other class
    suspicion: float  # above 0 where that is far likelier than the label
    problem: str
    sha256: str


def audit(reference: str, labeled: list[str], progress: Progress = silent) -> list[Suspect]:
    """Every labelled image, the likeliest mistake first."""
    return audit_images(reference, _listing(reference, labeled).images, progress)


def audit_to(reference: str, labeled: list[str], output: str, progress: Progress = silent) -> list[Suspect]:
    listing = _listing(reference, labeled)
    require_harmless(output, registered_name(reference), [*listing.tables, *(file.uri for file in listing.images)])
    if output != "-" and open_path(output).exists():
        raise UserError(f"{output} exists, and may hold corrections. Name a new file.")
    suspects = audit_images(reference, listing.images, progress)
    write_output(output, as_csv([Suspect._fields, *suspects]))
    return suspects


def _listing(reference: str, labeled: list[str]) -> Listing:
    return labeled_images(labeled, "LABELED", "target", find_model(reference).spec.classes, [])


def audit_images(reference: str, listed: list[Listed], progress: Progress, may_be_few: bool = False) -> list[Suspect]:
    import numpy as np

    from pacflow.evaluation.audit import class_scores, suspicion
    from pacflow.models.prediction import look_at, stacked

    model = find_model(reference)
    with store_or_scratch() as store:
        seen = [each for some in look_at(store, model, listed, progress) for each in some]
    # A copy with the same label would vouch for it.
    distinct = list({(each.image, each.file.label): each for each in seen if not each.error}.values())
    names, labels = np.unique([each.file.label or "" for each in distinct], return_inverse=True)
    if len(distinct) < _FEWEST or len(names) < 2:
        if may_be_few:
            return []
        raise UserError(f"An audit needs {_FEWEST} readable images or more, of two classes or more.")
    margins, others = suspicion(
        class_scores(stacked(distinct, model.spec.backbone.width).numpy(), labels, len(names)), labels
    )
    row_of, copies = {(each.image, each.file.label): row for row, each in enumerate(distinct)}, defaultdict(list)
    for each in distinct:
        copies[each.image].append(each.file)

    suspects = []
    for file, image, _, error in seen:
        if error:
            suspects.append(Suspect(file.uri, "", "", -1.0, f"unreadable: {error}", ""))
            continue
        row, twin = row_of[image, file.label], next((own for own in copies[image] if own.label != file.label), None)
        problem = f"the same picture as {twin.uri}, which is {twin.label}" if twin else ""
        problem = problem or (f"looks like {names[others[row]]}" if margins[row] > 0 else "")
        suspects.append(
            Suspect(file.uri, file.label or "", str(names[others[row]]), round(float(margins[row]), 3), problem, image)
        )
    return sorted(suspects, key=lambda each: (not each.problem, -each.suspicion))
