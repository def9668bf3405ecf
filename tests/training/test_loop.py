import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import load
from samples import fitting, inputs

from pacflow.config.settings import LoopSettings
from pacflow.errors import RunError
from pacflow.models.inference import Inference
from pacflow.models.stored import StoredModel
from pacflow.training.batch_source import rows_at
from pacflow.training.loop import Callbacks, Loop
from pacflow.training.optimization import rate_factor

FROZEN = {"model.frozen": True, "train.learning_rate": 0.001, "train.head_learning_rate": 0.03}
DROPOUT = {"model.backbone": "alexnet", "model.weights": "random", "model.image_size": 64, "train.batch_size": 2}
BATCH_NORM = {"model.backbone": "test_resnet", "model.weights": "random", "model.image_size": 32}


def weights(store, folder):
    model = StoredModel.open(store, folder)
    return model.spec.backbone.weights_key, model.classifier_file.read()


def test_the_schedule_is_the_papers():
    factors = [rate_factor(step, LoopSettings()) for step in (0, 10_000, 50_000)]
    assert factors == pytest.approx([1, 0.5946036, 0.2608474])


def test_every_image_is_drawn_once_an_epoch():
    rows = np.concatenate([rows_at(step, 4, 10, 0) for step in range(5)])
    assert sorted(rows[:10]) == sorted(rows[10:]) == list(range(10))
    assert list(rows[:10]) != list(rows[10:])


def test_steps_equal_the_papers_step_written_plainly(store, task):
    values = {**inputs(task), **BATCH_NORM, "train.learning_rate": 0.001, "consistency.threshold": 0.34}
    loop, _, _ = fitting(store, values).assemble(Callbacks())
    plain = copy.deepcopy(loop.objective)
    groups = [{"params": plain.features.parameters(), "lr": 0.001}, {"params": plain.head.parameters(), "lr": 0.01}]
    optimizer = torch.optim.SGD(groups, momentum=0.9, nesterov=True, weight_decay=0.0005)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: (1 + step / 10_000) ** -0.75)
    for step in range(2):
        source, labeled, unlabeled = loop.batches.batch(loop.streams, step).values()
        assert [len(drawn.rows) for drawn in (source, labeled, unlabeled)] == [8, 6, 16]
        loss = sum(F.cross_entropy(plain.logits(drawn.views[0]), drawn.labels) for drawn in (source, labeled))
        guess = plain.logits(unlabeled.views[0]).softmax(1).detach()
        each = -(guess * plain.logits(unlabeled.views[1]).log_softmax(1)).sum(1)
        assert (guess.amax(1) > 0.34).any()
        optimizer.zero_grad()
        (loss + (each * (guess.amax(1) > 0.34)).mean()).backward()
        optimizer.step()
        schedule.step()
        loop.step()
    torch.testing.assert_close(loop.objective.state_dict(), plain.state_dict(), atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("values", [{"train.steps": 120}, {"train.steps": 120, "method": "s+t"}, FROZEN])
def test_methods_learn(store, task, values):
    job = fitting(store, {**inputs(task, "test"), "augment.flip": False, **values})
    job.run(store / "model", Callbacks())
    model = Inference(store, StoredModel.open(store, store / "model"), torch.device("cpu"))
    predicted = model.probabilities(job.snapshot.images("test")).argmax(axis=1)
    assert (predicted == job.snapshot.numbers(job.snapshot.of("test"))).mean() > 0.8


@pytest.mark.parametrize("values", [{}, FROZEN])
def test_rotation_learns_on_both_domains_and_training_starts_from_it(store, task, values):
    values = {**inputs(task), **values, "pretext": "rotation", "pretrain.steps": 100, "pretrain.learning_rate": 0.005}
    job = fitting(store, {**values, "augment.flip": False}, "pretrain")
    last = job.run(store / "pretrained", Callbacks())["history"][-1]
    assert min(last["accuracy_source"], last["accuracy_target"]) > 0.7

    pretrained = StoredModel.open(store, store / "pretrained")
    images = sorted(job.snapshot.images("unlabeled"))
    after, _ = replace(job, stage="train", start=pretrained).assemble(Callbacks())[0]._sweep("unlabeled")
    fresh, _ = replace(job, stage="train").assemble(Callbacks())[0]._sweep("unlabeled")
    expected = Inference(store, pretrained, torch.device("cpu")).features(images)
    assert np.allclose(after, expected, atol=1e-3)
    assert not np.allclose(fresh, expected, atol=1e-3)


@pytest.mark.parametrize(
    ("stage", "values"),
    [
        ("train", {**DROPOUT, "train.steps": 3, "checkpoint_seconds": 0}),
        ("train", BATCH_NORM),
        ("train", FROZEN),
        ("pretrain", {"pretrain.steps": 12}),
    ],
)
def test_a_resumed_run_ends_with_the_same_weights(store, task, stage, values):
    common = {**inputs(task, "validation"), "train.steps": 12, "train.validate_every": 5, "checkpoint_seconds": 0}
    job = fitting(store, {**common, **values}, stage)
    stop = int(0.75 * getattr(job.settings, stage).steps)
    replace(job, settings=job.settings.model_copy(update={"checkpoint_seconds": 999})).run(store / "whole", Callbacks())

    def interrupt(activity, done, total):
        if (activity, done) == ("training", stop):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        job.run(store / "resumed", Callbacks(interrupt))
    seen = []
    job.run(store / "resumed", Callbacks(lambda activity, done, total: seen.append(done)))
    assert seen[0] == stop
    assert weights(store, store / "resumed") == weights(store, store / "whole")


def test_validation_keeps_the_latest_best_point(store, task, monkeypatch):
    accuracies = iter([0.5, 0.9, 0.9, 0.2])
    monkeypatch.setattr(Loop, "_validate", lambda self: next(accuracies))
    values = {**inputs(task, "validation"), "train.steps": 8, "train.validate_every": 2}
    assert fitting(store, values).run(store / "validated", Callbacks())["best_step"] == 6
    fitting(store, {**inputs(task), "train.steps": 6}).run(store / "six", Callbacks())
    assert weights(store, store / "validated") == weights(store, store / "six")


def test_streaming_from_shards_gives_the_same_weights(store, task, monkeypatch):
    job = fitting(store, {**inputs(task), "train.steps": 3})
    job.run(store / "resident", Callbacks())
    monkeypatch.setattr("pacflow.training.pixel_batches._CPU_BYTES", 0)
    job.run(store / "streamed", Callbacks())
    assert weights(store, store / "resident") == weights(store, store / "streamed")


@pytest.mark.parametrize("values", [{}, FROZEN])
def test_the_baseline_learns_nothing_from_unlabeled_images(store, task, values):
    for name in "unlabeled", "test":
        job = fitting(store, {**inputs(task), **values, "data.unlabeled": str(task / name), "method": "s+t"})
        job.run(store / name, Callbacks())
    assert weights(store, store / "unlabeled") == weights(store, store / "test")


@pytest.mark.parametrize("values", [{}, FROZEN])
@pytest.mark.parametrize("without", ["data.source", "data.labeled"])
def test_one_labeled_domain_is_enough(store, task, values, without):
    history = fitting(store, {**inputs(task), **values, without: None}).run(store / "model", Callbacks())["history"]
    assert f"loss_{without[5:]}" not in history[-1]
    assert "loss_consistency" in history[-1]


def test_divergence_is_named_and_leaves_no_model(store, task):
    with pytest.raises(RunError, match="diverged"):
        fitting(store, {**inputs(task), "train.head_learning_rate": 1e30}).run(store / "model", Callbacks())
    assert (store / "model").walk() == []


def test_a_damaged_checkpoint_is_named(store, task):
    (store / "model" / "checkpoint.safetensors").write(b"half a checkpoint")
    with pytest.raises(RunError, match=r"checkpoint\.safetensors is damaged"):
        fitting(store, inputs(task)).run(store / "model", Callbacks())


def test_finetuning_goes_on_from_the_adapter_and_changes_only_the_backbones_end(store, task):
    job = fitting(store, {**inputs(task), **FROZEN, "finetune.steps": 3, "finetune.share": 0.5})
    job.run(store / "adapter", Callbacks())
    before = StoredModel.open(store, store / "adapter")
    replace(job, stage="finetune", start=before).run(store / "tuned", Callbacks())
    after = StoredModel.open(store, store / "tuned")
    old, new = (load(model.backbone_file.read()) for model in (before, after))
    assert {name for name in old if not torch.equal(old[name], new[name])} == {"14.weight", "14.bias"}
    torch.testing.assert_close(after.classifier().state_dict(), before.classifier().state_dict(), atol=1e-3, rtol=0)


def test_an_image_unlike_any_labeled_one_keeps_its_class_and_loses_confidence(store, task):
    job = fitting(store, {**inputs(task), **FROZEN})
    job.run(store / "model", Callbacks())
    model = StoredModel.open(store, store / "model")
    features = Inference(store, model, torch.device("cpu")).cache.features(job.snapshot.images("labeled", "unlabeled"))
    classifier = model.classifier()
    strange = features + 3 * features.std() * torch.randn(features.shape, generator=torch.Generator().manual_seed(0))
    assert classifier.familiarity(features).median() == pytest.approx(1, abs=1e-3)
    assert classifier.familiarity(strange).median() < 0.5
    plain = classifier.head(classifier.adapter(strange))
    assert torch.equal(classifier(strange).argmax(dim=1), plain.argmax(dim=1))
    assert (classifier(strange).softmax(dim=1).amax(dim=1) < plain.softmax(dim=1).amax(dim=1)).all()
