import math

import numpy as np
import pytest
import torch
import torchvision.transforms.v2.functional as reference

from pacflow.config.settings import AugmentSettings
from pacflow.data import operations as ops
from pacflow.data.views import DRAWS, make_view

IMAGES = torch.randint(20, 230, (3, 3, 20, 20), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
FACTORS = [0.2, 0.9, 1.4]


def affine(image, translate=(0, 0), shear=(0, 0)):
    slopes = [math.degrees(math.atan(slope)) for slope in shear]
    return reference.affine(image, 0, list(translate), 1, slopes, center=[0, 0])


def both(operation, expected, amounts):
    ours = operation(IMAGES.clone(), torch.tensor(amounts, dtype=torch.float32))
    return ours.int(), torch.stack([expected(image, amount) for image, amount in zip(IMAGES, amounts, strict=True)])


@pytest.mark.parametrize(
    ("operation", "expected", "amounts"),
    [
        (ops.brightness, reference.adjust_brightness, FACTORS),
        (ops.contrast, reference.adjust_contrast, FACTORS),
        (ops.saturation, reference.adjust_saturation, FACTORS),
        (ops.sharpness, reference.adjust_sharpness, FACTORS),
        (ops.hue, reference.adjust_hue, [-0.1, 0.03, 0.4]),
        (ops.posterize, reference.posterize, [4, 5, 7]),
        (ops.solarize, reference.solarize, [26, 128, 200]),
        (ops.autocontrast, lambda image, _: reference.autocontrast(image), FACTORS),
        (ops.equalize, lambda image, _: reference.equalize(image), FACTORS),
        (ops.mirror, lambda image, _: reference.horizontal_flip(image), FACTORS),
    ],
)
def test_pixel_operations_match_torchvision(operation, expected, amounts):
    ours, theirs = both(operation, expected, amounts)
    assert (ours - theirs).abs().max() <= 1


@pytest.mark.parametrize(
    ("operation", "expected", "amounts"),
    [
        (ops.rotate, reference.rotate, [-27, 3, 18]),
        (ops.shear_x, lambda image, slope: affine(image, shear=(slope, 0)), [-0.27, 0.03, 0.21]),
        (ops.shear_y, lambda image, slope: affine(image, shear=(0, slope)), [-0.27, 0.03, 0.21]),
        (ops.translate_x, lambda image, share: affine(image, (round(20 * share), 0)), [-0.27, 0.06, 0.2]),
        (ops.translate_y, lambda image, share: affine(image, (0, round(20 * share))), [-0.27, 0.06, 0.2]),
    ],
)
def test_geometry_matches_torchvision(operation, expected, amounts):
    ours, theirs = both(operation, expected, amounts)
    assert (ours != theirs).float().mean() < 0.01  # ties between two nearest pixels may fall either way


def view(images, name, size=20, **settings):
    draws = np.random.default_rng(0).random((len(images), DRAWS))
    return make_view(images, name, draws, size, AugmentSettings(**settings))


def test_each_image_has_its_own_draws_and_ignores_its_neighbours():
    copies = IMAGES[:1].repeat(64, 1, 1, 1)
    strong = view(copies, "strong", 16)
    assert len(strong.unique(dim=0)) == 64
    assert torch.equal(strong[:5], view(copies[:5], "strong", 16))
    assert torch.equal(copies[0], IMAGES[0])


def test_weak_views_are_every_crop_mirrored_or_not():
    crops = [IMAGES[0, :, top : top + 18, left : left + 18] for top in range(3) for left in range(3)]
    expected = torch.stack(crops + [crop.flip(-1) for crop in crops]).unique(dim=0)
    assert torch.equal(view(IMAGES[:1].repeat(300, 1, 1, 1), "weak", 18).unique(dim=0), expected)


@pytest.mark.parametrize("family", [None, "flip", "geometry", "color", "tone", "cutout"])
def test_families_can_be_turned_off(family):
    settings = {name: name == family for name in ("flip", "geometry", "color", "tone", "cutout")}
    copies = IMAGES.repeat(20, 1, 1, 1)
    assert torch.equal(view(copies, "strong", **settings), copies) == (family is None)


def test_red_stays_red_without_the_colour_family():
    red = torch.tensor([200, 40, 40], dtype=torch.uint8).view(1, 3, 1, 1).repeat(300, 1, 20, 20)
    strong = view(red, "strong", color=False)
    assert (strong[:, 0] >= strong[:, 1]).all()
    assert torch.equal(strong[:, 1], strong[:, 2])


def test_turns_are_taken_after_the_flip():
    turns = view(IMAGES.repeat(8, 1, 1, 1), "rotations")
    for turn in range(4):
        assert torch.equal(turns[:, turn], turns[:, 0].rot90(turn, dims=(2, 3)))


def test_padding_reflects_as_torch_does():
    image = torch.arange(3 * 36, dtype=torch.uint8).view(1, 3, 6, 6)
    assert torch.equal(ops.pad(image, 2), torch.nn.functional.pad(image, [2] * 4, mode="reflect"))


def test_turns_and_flips_give_all_eight_orientations():
    images = torch.arange(3 * 400).to(torch.uint8).view(1, 3, 20, 20).repeat(200, 1, 1, 1)
    assert [len(view(images, "weak", turn=turn).unique(dim=0)) for turn in (False, True)] == [2, 8]


def test_recolouring_makes_negatives_of_some_and_obeys_the_colour_family():
    black, plain = torch.zeros(400, 3, 20, 20, dtype=torch.uint8), {"randaugment": False, "jitter": False}
    assert view(black, "strong", recolor=0.5, **plain).float().mean() / 255 == pytest.approx(0.25, abs=0.06)
    assert not view(black, "strong", recolor=0.5, color=False, **plain).any()
