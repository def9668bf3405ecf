"""Training a candidate again without some of its labels, and what those replicas say of it."""

import math
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np
import torch

from pacflow.config.settings import Settings
from pacflow.data.folds import left_out
from pacflow.data.snapshot import Snapshot, sample_entries
from pacflow.evaluation.estimate import Maturity, estimate, least_stable
from pacflow.models.inference import Inference
from pacflow.models.stored import StoredModel
from pacflow.progress import Progress
from pacflow.standalone.spec import BackboneSpec
from pacflow.store.files import Files
from pacflow.store.path import StorePath
from pacflow.training.fitting import Fitting
from pacflow.training.loop import Callbacks

_COMPARED = 1000
_UNLABELED, _UNLABELED_PER_CLASS = 5000, 30  # past which a replica trains on a sample


class Replica(NamedTuple):
    compared: Inference
    checked: Inference  # the same, or as it was before it learnt the labels of these images:
    unseen: list[str]


def trained_replicas(
    store: StorePath,
    settings: Settings,
    snapshot: Snapshot,
    start: BackboneSpec | StoredModel,
    device: torch.device,
    progress: Progress,
) -> Iterator[Replica]:
    others = [entry for entry in snapshot.entries if entry.role != "unlabeled"]
    sample = sample_entries(snapshot.of("unlabeled"), max(_UNLABELED, _UNLABELED_PER_CLASS * len(snapshot.classes)))
    data = Snapshot(snapshot.classes, others + sample)
    steps = math.ceil(settings.train.steps * len(data.entries) / len(snapshot.entries) / 2)
    shorter = {"train": settings.train.model_copy(update={"steps": steps}), "gpus": int(device.type == "cuda")}
    for number in range(settings.replicas):
        progress("training replicas", number, settings.replicas)
        unseen = left_out(snapshot, number, settings.replicas)
        own = settings.model_copy(update={"seed": settings.seed + 1 + number, **shorter})
        with tempfile.TemporaryDirectory() as scratch:
            folder = StorePath(Files(), scratch)
            Fitting(store, own, data.without_labels(set(unseen)), "train", start).run(folder, Callbacks())
            replica = Inference(store, StoredModel.open(store, folder), device)
            yield Replica(replica, replica, unseen)


def weigh(
    snapshot: Snapshot, model: Inference, replicas: Iterable[Replica], network: Maturity | None = None
) -> dict[str, Any]:
    """The model's estimated accuracy, and the classes that most need labels."""
    images = [entry.image for entry in sample_entries(snapshot.of("unlabeled"), _COMPARED)]
    known = snapshot.of("labeled", "validation")
    label = dict(zip((entry.image for entry in known), snapshot.numbers(known), strict=True))

    def check(guesser: Inference, unseen: list[str]) -> list[tuple[int, int]]:
        unseen = [image for image in unseen if image in label]  # a pseudo-label checks nothing
        return list(zip(map(label.__getitem__, unseen), guesser.probabilities(unseen).argmax(axis=1), strict=True))

    trained = set(snapshot.images("source", "labeled"))
    checks, theirs = check(model, [image for image in snapshot.images("validation") if image not in trained]), []
    for replica in replicas:
        theirs.append(replica.compared.probabilities(images).argmax(axis=1))
        checks += check(replica.checked, replica.unseen)
    guesses, classes = model.probabilities(images).argmax(axis=1), len(snapshot.classes)
    pairs, shots = np.array(checks, dtype=np.int64).reshape(-1, 2), len(snapshot.of("labeled")) / classes
    found = estimate(guesses, np.stack(theirs), pairs, classes, shots, network)
    unstable = [snapshot.classes[number] for number in least_stable(guesses, np.stack(theirs), classes)]
    return {"estimate": asdict(found), "least_stable": unstable[:5]}
