"""Scoring any models on the same labelled images."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from pacflow.api.files import Confined, labeled_images, thumbnail
from pacflow.api.outputs import require_harmless, write_output
from pacflow.data.classes import class_key, spellings
from pacflow.data.listing import Listed
from pacflow.data.snapshot import LEARNT_ROLES
from pacflow.errors import UserError
from pacflow.progress import Progress, silent
from pacflow.registry.history import snapshots_of
from pacflow.registry.lookup import find_model, registered_version
from pacflow.registry.versions import SNAPSHOT, Version
from pacflow.standalone.decode import DecodeError
from pacflow.store.home import open_store, store_or_scratch
from pacflow.store.path import content_key
from pacflow.tracking.runs import TrackedRun, metric_name

if TYPE_CHECKING:
    from pacflow.evaluation.side_by_side import ModelScores
    from pacflow.models.prediction import Prediction

_SHOWN = 24


@dataclass(frozen=True)
class Evaluation:
    models: list["ModelScores"]  # noqa: UP037 (unquoted, it breaks inspect.signature of this public class)
    precision: float
    notices: list[str]

    def sentences(self) -> list[str]:
        said = []
        for own in self.models:
            text = f"{own.model} is right on {own.accuracy:.1%} ({own.accuracy_low:.1%} to {own.accuracy_high:.1%})"
            text += f" of {own.images:,} images."
            if change := own.difference:
                text += f" That is {100 * change.gain:+.1f} points ({100 * change.gain_low:+.1f} to "
                text += f"{100 * change.gain_high:+.1f}) against {self.models[0].model}."
                text += "".join(
                    f" {name} fell from {old:.0%} to {new:.0%}." for name, old, new, _ in change.worse_classes
                )
            if sure := own.threshold:
                text += f" From a confidence of {sure.confidence:.4f}, which {sure.coverage:.0%} of the images have, it"
                text += f" is right on {self.precision:.0%} or more."
            else:
                text += f" At no confidence is it right on {self.precision:.0%}."
            said.append(text)
        return said + self.notices


def evaluate(
    references: Sequence[str],
    test: list[str],
    precision: float = 0.95,
    report: str | None = None,
    class_map: Sequence[str] = (),
    progress: Progress = silent,
    files: Confined | None = None,
) -> Evaluation:
    """The others are compared with the first. Images that any of them learnt with a label are left out."""
    if not 0 < precision <= 1:
        raise UserError(f"precision cannot be {precision}: give a share, such as 0.95.")
    models, versions = list(map(find_model, references)), list(map(registered_version, references))
    spelling = spellings(name for model in models for name in model.spec.classes)
    listing = labeled_images(test, "--test", "test", list(spelling.values()), list(class_map), files)
    if not any(class_key(file.label or "") in spelling for file in listing.images):
        raise UserError(
            f"--test has none of the model's classes, such as {models[0].spec.classes[0]!r}. Use --class-map."
        )
    require_harmless(report or "-", None, [*listing.tables, *(file.uri for file in listing.images)], "--report")

    import numpy as np

    from pacflow.evaluation.side_by_side import score_all
    from pacflow.models.prediction import predict

    with store_or_scratch() as store:
        answers = [list(predict(store, model, listing.images, progress)) for model in models]
    rows, notices = _fair_rows(listing.images, answers, versions)
    scored, answers = [listing.images[row] for row in rows], [[own[row] for row in rows] for own in answers]
    answers = [[each._replace(label=spelling[class_key(each.label)]) for each in own] for own in answers]
    if unknown := sorted({file.label or "" for file in scored} - set(spelling.values())):
        notices.append(f"No model knows {', '.join(unknown[:8])}, whose images count as mistakes.")
    cells = [listing.cells.get(file.uri, {}) for file in scored]
    scores = score_all(
        np.array([file.label for file in scored]),
        [
            (reference, np.array([each.label for each in own]), np.array([each.confidence for each in own]))
            for reference, own in zip(references, answers, strict=True)
        ],
        {key: np.array([own.get(key, "") for own in cells]) for key in sorted({key for own in cells for key in own})},
        precision,
    )
    found = Evaluation(scores, precision, listing.notices + notices)
    page = _page(found, scored, answers)
    if report:
        write_output(report, page)
    images = content_key(sorted((each.image, file.label) for each, file in zip(answers[0], scored, strict=True)))
    for version, own in zip(versions, scores, strict=True):
        if version:
            _log(version, own, {"test": " ".join(test), "test_images": images[:12]}, page)
    return found


def _fair_rows(
    files: list[Listed], answers: list[list[Prediction]], versions: list[Version | None]
) -> tuple[list[int], list[str]]:
    snapshots = {version.tags.get(SNAPSHOT) for version in versions if version} - {None}
    trained = snapshots_of([version for version in versions if version])
    learnt = {image for data in trained for image in data.images(*LEARNT_ROLES)}
    errors = {row: own[row].error for own in answers for row in range(len(files)) if own[row].error}
    readable = [row for row in range(len(files)) if row not in errors]
    rows = [row for row in readable if answers[0][row].image not in learnt]
    notices = [
        f"Left out as unreadable: {len(errors):,}, such as {files[row].uri} ({errors[row]})."
        for row in list(errors)[:1]
    ]
    if len(rows) < len(readable):
        notices.append(f"Left out, since a model learnt them with their labels: {len(readable) - len(rows):,} images.")
    if seen := {answers[0][row].image for row in rows} & {
        image for data in trained for image in data.images("unlabeled")
    }:
        notices.append(f"A model trained on {len(seen):,} of these images, without their labels.")
    if len(snapshots) > len(trained):
        notices.append("The store lacks a version's snapshot, so it is not known which of these images it learnt.")
    if not rows:
        raise UserError(" ".join(["No image of --test can be scored.", *notices]))
    return rows, notices


def _page(found: Evaluation, files: list[Listed], answers: list[list[Prediction]]) -> bytes:
    from pacflow.evaluation.figures import data_uri
    from pacflow.evaluation.pages import template

    def pictures(rows: list[int], shown: list[list[Prediction]]) -> list[tuple[str, str, str]]:
        made = []
        for row in sorted(rows, key=lambda row: -(shown[-1][row].confidence or 0))[:_SHOWN]:
            said = " → ".join(f"{own[row].label} {own[row].confidence:.0%}" for own in shown)
            with suppress(OSError, DecodeError):
                picture = data_uri(thumbnail(open_store().files.read(files[row].uri)), "jpeg")
                made.append((picture, files[row].uri, f"Is {files[row].label}; said {said}"))
        return made

    galleries, wrong = {}, [{row for row, file in enumerate(files) if own[row].label != file.label} for own in answers]
    for number, (scores, own) in enumerate(zip(found.models, answers, strict=True)):
        galleries[f"The surest mistakes of {scores.model}"] = pictures(sorted(wrong[number]), [own])
        galleries[f"Fixed by {scores.model}"] = pictures(sorted(wrong[0] - wrong[number]), [answers[0], own])
        galleries[f"Broken by {scores.model}"] = pictures(sorted(wrong[number] - wrong[0]), [answers[0], own])
    return (
        template("side_by_side").render(models=found.models, sentences=found.sentences(), galleries=galleries).encode()
    )


def _log(version: Version, scores: ModelScores, about: dict[str, str], page: bytes) -> None:
    """A row for each version, so that those with the same `test_images` compare side by side."""
    title = f"{version.name} evaluation of version {version.number}"
    tracked = TrackedRun.open(version.name, title, about | {"model": version.uri}, {"pacflow.model": version.uri})
    metrics = {f"test/{name}": value for name, value in vars(scores).items() if isinstance(value, int | float)}
    classes = enumerate(scores.classes.items())
    metrics |= {f"test/class/{number} {metric_name(name)}": share.accuracy for number, (name, share) in classes}
    tracked.log(metrics, {}, version.model_id)
    tracked.log_files({"evaluation.html": page, "evaluation.json": json.dumps(asdict(scores)).encode()})
    tracked.close("FINISHED")
