"""Every method and pretext task learns, and resumes exactly."""

import pytest
import torch
from samples import fitting, inputs, settings_for

from pacflow.errors import UserError
from pacflow.methods import METHODS
from pacflow.models.inference import Inference
from pacflow.models.stored import StoredModel
from pacflow.standalone.spec import CLASSIFIER_FILE, SPEC_FILE
from pacflow.training.loop import Callbacks

CASES = {
    **{name: {"method": name} for name in METHODS if name not in ("s+t", "cr", "pac")},
    "cdac": {"method": "cdac", "cdac.top": 20},  # untrained features all have the same five largest entries
    "vat": {"method": "cr", "consistency.perturbation": "vat"},
    "sla on cdac": {"method": "sla", "sla.base": "cdac", "cdac.top": 20},
    "mme with both": {"method": "mme", "auxiliary": "consistency,rotation"},
}
PRETEXTS = {
    "moco": {"pretext": "moco", "moco.queue": 32, "moco.momentum": 0.9, "moco.temperature": 0.2},
    "simsiam": {"pretext": "simsiam", "simsiam.width": 64},
}
BATCH_NORM = {"model.backbone": "test_resnet", "model.weights": "random", "model.image_size": 32, "train.batch_size": 3}


@pytest.mark.parametrize("case", CASES)
def test_a_method_learns(store, task, case):
    values = {"augment.flip": False, "train.steps": 60, "train.learning_rate": 0.003, **CASES[case]}
    if "cdac" in case:  # among three classes its adversaries never settle until the rate falls
        values |= {"train.steps": 100, "train.schedule": "cosine"}
    job = fitting(store, inputs(task, "test") | values)
    job.run(store / "model", Callbacks())
    model = Inference(store, StoredModel.open(store, store / "model"), torch.device("cpu"))
    predicted = model.probabilities(job.snapshot.images("test")).argmax(axis=1)
    assert (predicted == job.snapshot.numbers(job.snapshot.of("test"))).mean() > 0.8


@pytest.mark.parametrize("case", PRETEXTS)
def test_a_pretext_task_learns(store, task, case):
    values = {"pretrain.steps": 150, "pretrain.batch_size": 8, "pretrain.learning_rate": 0.02, **PRETEXTS[case]}
    history = fitting(store, inputs(task) | values, "pretrain").run(store / "model", Callbacks())["history"]
    early, late = (sum(point["loss"] for point in part) / 5 for part in (history[1:6], history[-5:]))
    assert late < early - 0.2
    assert history[-1].get("spread", 1) > 0.5


@pytest.mark.parametrize("case", CASES | PRETEXTS)
def test_resuming_ends_with_the_same_weights(store, task, case):
    values = {
        **inputs(task),
        **BATCH_NORM,
        "train.steps": 4,
        "sla.warmup_steps": 1,
        "sla.every": 3,
        "checkpoint_seconds": 0,
    }
    job = fitting(store, values | (CASES | PRETEXTS)[case], "pretrain" if case in PRETEXTS else "train")

    def interrupt(activity, done, total):
        if done == 3:
            raise KeyboardInterrupt

    job.run(store / "whole", Callbacks())
    with pytest.raises(KeyboardInterrupt):
        job.run(store / "resumed", Callbacks(interrupt))
    seen = []
    job.run(store / "resumed", Callbacks(lambda activity, done, total: seen.append(done)))
    assert seen == [3, 4]
    for name in SPEC_FILE, CLASSIFIER_FILE:  # the first names the backbone's weights by their content
        assert (store / "resumed" / name).read() == (store / "whole" / name).read()


@pytest.mark.parametrize("without", ["data.labeled", "data.source"])
@pytest.mark.parametrize("case", CASES)
def test_one_labeled_domain_is_enough_or_refused(store, task, case, without):
    values = {**inputs(task), **CASES[case], without: None, "train.steps": 5}
    if without == "data.source" and CASES[case]["method"] in ("dann", "cdan", "sla"):
        with pytest.raises(UserError, match="needs source images"):
            fitting(store, values)
    else:
        assert fitting(store, values).run(store / "model", Callbacks())["history"][-1]["step"] == 5


def test_methods_that_change_pixels_train_the_backbone(task):
    values = {**inputs(task), "model.backbone": "resnet18", "method": "ape"}
    assert not settings_for(values).model.frozen
    with pytest.raises(UserError, match="APE changes pixels"):
        settings_for(values | {"model.frozen": True})
