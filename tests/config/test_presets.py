import pytest

from pacflow.config.auto import Sizes, left_open, scaled_steps, shared_steps, trained_size
from pacflow.config.presets import resolve
from pacflow.config.request import nest


def resolved(values, images=3000, gpus=0, classes=31):
    return resolve(nest({"data.source": "s", "data.target": "t", **values}), Sizes(images, images // 2, classes), gpus)[
        0
    ]


@pytest.mark.parametrize(
    ("backbone", "batch", "size", "hidden", "steps", "rotation"),
    [
        ("alexnet", 32, 227, 0, 10_000, (4000, 128, 0.01, 0.1)),
        ("vgg16", 24, 224, 0, 10_000, (2000, 16, 0.001, 0.01)),
        ("resnet34", 24, 224, 512, 50_000, (5000, 16, 0.001, 0.01)),
    ],
)
def test_paper_is_the_supplement(backbone, batch, size, hidden, steps, rotation):
    settings = resolved({"preset": "paper", "model.backbone": backbone})
    model, train, pretrain, consistency = settings.model, settings.train, settings.pretrain, settings.consistency
    assert (model.image_size, model.stored_size, model.head_width, model.temperature) == (size, 256, hidden, 0.05)
    assert (train.batch_size, train.steps, train.validate_every, consistency.unlabeled_ratio) == (batch, steps, 500, 2)
    assert (train.learning_rate, train.head_learning_rate, train.weight_decay) == (0.001, 0.01, 0.0005)
    assert (train.optimizer, train.schedule, settings.pretext, model.frozen) == ("sgd", "inverse", "rotation", False)
    assert (consistency.threshold, consistency.sharpen, consistency.smoothing) == (0.9, 1, 0)
    assert (pretrain.steps, pretrain.batch_size, pretrain.learning_rate, pretrain.head_learning_rate) == rotation


def test_auto_follows_the_hardware_and_the_data():
    assert resolved({}, images=50_000).model.image_size < resolved({}).model.image_size
    assert resolved({}, images=50_000, gpus=1).model.image_size == 224
    assert resolved({}, gpus=1).model.backbone != resolved({}).model.backbone
    assert resolved({}, gpus=1).finetune.steps > resolved({}).finetune.steps == 0
    assert resolved({"preset": "fast"}, gpus=1).finetune.steps == 0


def test_auto_trusts_neighbours_and_evenness_only_where_the_data_can_show_them():
    assert resolved({}, classes=2).consistency.alignment == 0 < resolved({}).consistency.alignment
    assert resolved({}, images=200).consistency.neighbours < resolved({}).consistency.neighbours


def test_the_user_overrides_the_preset():
    settings = resolved({"model.backbone": "resnet18", "model.image_size": 96, "train.steps": 7, "pretext": "rotation"})
    assert (settings.model.frozen, settings.model.stored_size, settings.train.steps) == (True, 96, 7)
    assert settings.pretext == "rotation"


def test_only_an_open_request_gets_a_second_candidate():
    assert resolved({}).network.enabled and resolved({"seed": 1, "augment.flip": False}).network.enabled
    for values in {"preset": "fast"}, {"preset": "paper"}, {"method": "mme"}, {"model.backbone": "resnet18"}:
        assert not resolved(values).network.enabled
    assert resolved({}, gpus=1).network.train.steps > resolved({}).network.train.steps


def test_the_network_follows_what_the_user_sets_and_the_images_decide_only_the_rest():
    values = {"augment.flip": False, "train.steps": 7, "pretext": "moco", "network.augment.color": False}
    settings = resolved(values)
    network = settings.of_network()
    assert (network.augment.flip, network.train.steps, network.pretext) == (False, 7, "moco")
    assert (settings.network.more_steps, network.augment.color, settings.augment.color) == (0, False, True)
    assert set(left_open(settings, nest(values))) == {
        *("augment.turn", "augment.color", "network.augment.turn", "network.pretrain.steps"),
        *("network.model.image_size", "network.model.stored_size", "network.augment.recolor"),
    }


def test_logged_settings_give_the_same_settings_and_leave_nothing_open():
    settings = resolved({"pretext": "moco"})
    assert resolve(settings.in_use(), Sizes(9, 9, 9), 0)[0] == settings
    assert left_open(settings, settings.in_use()) == []


def test_more_minutes_buy_a_larger_model_and_more_steps():
    short, middling, long = (resolved({"minutes": minutes}).model for minutes in (1, 10, 60))
    assert short.image_size < middling.image_size == long.image_size
    assert short.backbone == middling.backbone != long.backbone
    pretraining, trial, further = shared_steps(10_000).values()
    assert pretraining + 2 * trial + 2 * further == pytest.approx(10_000, abs=5)


def test_a_cpu_pays_for_larger_images_with_steps_and_for_float32_with_pixels():
    cpu, gpu = resolved({}), resolved({}, gpus=1)
    assert [scaled_steps(cpu, size)["network.train.steps"] for size in (64, 128)] == [300, 75]
    assert scaled_steps(gpu, 224) == scaled_steps(gpu, 64)
    assert [trained_size(cpu, 64, True), trained_size(cpu, 64, False), trained_size(gpu, 64, False)] == [64, 48, 64]


def test_random_weights_are_not_frozen():
    assert not resolved({"model.backbone": "resnet18", "model.weights": "random"}).model.frozen


def test_only_pac_pretrains_unasked():
    assert resolved({"preset": "paper", "method": "cr"}).pretext == "none"
