import numpy as np
import pytest
import torch
from samples import fitting, inputs

from pacflow.evaluation.invariance import measure
from pacflow.models.features import load_backbone
from pacflow.store import layout

Y, X = np.mgrid[-1:1:32j, -1:1:32j]
PATTERNS = {
    "disc": np.hypot(X, Y) < 0.4,
    "ring": abs(np.hypot(X, Y) - 0.8) < 0.15,
    "left": X < 0,
    "right": X > 0,
    "top": Y < 0,
    "bottom": Y > 0,
    "dot": np.hypot(X, Y) < 0.15,
    "all": X < 2,
}


@pytest.fixture
def measured(store, task):
    start = fitting(store, inputs(task)).start
    network = load_backbone(start, layout.backbone(store, start.weights_key), torch.device("cpu")).eval()

    def run(*classes):
        """Each class is a pattern, in white or a given colour."""
        kinds = [each if isinstance(each, tuple) else (each, (200, 200, 200)) for each in classes]
        clean = np.stack([PATTERNS[name] * np.array(colour)[:, None, None] for name, colour in kinds]).repeat(40, 0)
        images = torch.from_numpy(clean + np.random.default_rng(0).integers(50, size=clean.shape)).to(torch.uint8)
        order = torch.randperm(len(images), generator=torch.Generator().manual_seed(0))
        return measure(network, images[order], order // 40, images[order], [32])

    return run


def test_round_things_survive_everything_and_have_no_upright_to_learn(measured):
    found = measured("disc", "ring")
    assert (found.flip, found.turn, found.color, found.rotation_pays) == (True, True, True, False)


def test_classes_that_are_each_others_mirror_or_turn_do_not(measured):
    upright, sided = measured("top", "bottom"), measured("left", "right")
    assert (upright.flip, upright.turn, sided.flip, sided.turn) == (True, False, False, False)


def test_one_mirrored_pair_among_many_classes_is_enough(measured):
    assert not measured("disc", "ring", "top", "bottom", "dot", "all", "left", "right").flip


def test_colour_is_kept_where_it_tells_the_class(measured):
    assert not measured(("disc", (200, 0, 0)), ("disc", (0, 200, 0))).color


def test_rotation_is_skipped_where_a_glance_tells_it(measured):
    found = measured("top", ("top", (100, 100, 100)))
    assert (found.rotation_accuracy > 0.95, found.rotation_pays) == (True, False)
