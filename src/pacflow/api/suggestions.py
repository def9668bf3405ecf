"""Choosing images to label."""

from collections.abc import Sequence
from typing import NamedTuple

from pacflow.api.files import images_for
from pacflow.api.outputs import write_output
from pacflow.data.ledger import Ledger, ModelFolder, Purpose
from pacflow.data.listing import Listed
from pacflow.data.sampling import stable_sample
from pacflow.data.tables import as_csv
from pacflow.errors import UserError
from pacflow.progress import Progress, silent
from pacflow.registry.lookup import find_model, registered_name
from pacflow.runs.added_labels import label_history
from pacflow.runs.pairing import require_own_model
from pacflow.store.home import open_path, store_or_scratch
from pacflow.store.path import StorePath, fraction

_CANDIDATES = 10_000


class Suggestion(NamedTuple):
    path: str
    guess: str  # empty for the holdout, where a guess would sway the label in the champion's favour
    confidence: float | None
    purpose: Purpose
    sha256: str = ""  # in case the file is overwritten before its label returns


def suggest(
    reference: str, listed: Sequence[Listed], count: int, holdout: int, progress: Progress = silent
) -> list[Suggestion]:
    """The ledger notes what each image is wanted for, so its label goes there by whichever way it returns."""
    with store_or_scratch() as store:
        return _suggest(store, reference, listed, count, holdout, progress)


def _suggest(
    store: StorePath, reference: str, listed: Sequence[Listed], count: int, holdout: int, progress: Progress
) -> list[Suggestion]:
    name, model = registered_name(reference), find_model(reference)
    if name:
        require_own_model(name)
    if holdout and not name:
        raise UserError("--holdout needs a registered name, since the holdout belongs to one.")
    folder = ModelFolder(store, name) if name else None
    ledger, pending = (folder.ledger(), label_history(store, name).current()) if folder and name else (Ledger(), {})

    from pacflow.evaluation.suggestion import most_useful
    from pacflow.models.hardware import choose_device
    from pacflow.models.inference import Inference
    from pacflow.models.prediction import predict

    seen = [
        found for found in predict(store, model, stable_sample(listed, "", _CANDIDATES, 7), progress) if found.label
    ]
    # An image whose label was withdrawn may be asked for again.
    labeled = [image for image, about in (ledger.trained | ledger.holdout).items() if about["origin"] != "added"]
    done = {*labeled, *ledger.excluded, *ledger.unusable, *pending}
    candidates = sorted(
        {found.image: found for found in seen if found.image not in done}.values(),
        key=lambda found: fraction("holdout", found.image),
    )
    held = [found for found in candidates if found.image not in ledger.trained][:holdout]
    blind = {*ledger.holdout, *(found.image for found in held)}
    rest = [found for found in candidates if found.image not in blind and ledger.wanted.get(found.image) != "holdout"]
    inference, images = Inference(store, model, choose_device(None)), [found.image for found in rest]
    known = sorted(filter(inference.cache.shards().__contains__, {*ledger.trained, *pending}))
    chosen = most_useful(inference, images, known, count)

    if folder:
        with folder.editing() as ledger:
            ledger.wanted |= {rest[row].image: "train" for row in chosen}
            ledger.wanted |= {found.image: "holdout" for found in held}
    suggestions = [Suggestion(*rest[row][:3], "train", rest[row].image) for row in chosen]
    return suggestions + [Suggestion(found.path, "", None, "holdout", found.image) for found in held]


def suggest_to(
    reference: str, images: list[str], count: int, holdout: int, output: str, progress: Progress = silent
) -> int:
    """Writes a table to fill in, and returns its length."""
    listed = images_for(images, output, reference)
    if output != "-" and open_path(output).exists():
        raise UserError(f"{output} exists, and may hold labels. Name a new file.")
    suggestions = suggest(reference, listed, count, holdout, progress)
    rows = [(path, "", guess, f"{sure:.2f}" if sure else "", *rest) for path, guess, sure, *rest in suggestions]
    write_output(output, as_csv([("path", "label", "guess", "confidence", "purpose", "sha256"), *rows]))
    return len(suggestions)
