"""Frames of one video, copies of one picture and images of one group stay on one side."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from in_process import call_json
from PIL import Image
from samples import TINY, options, save
from trained import snapshot_of, write_table

from pacflow.data.near_duplicates import near_duplicates

BRIEF = options(TINY | {"method": "s+t", "train.steps": 1})


def scene(number):
    return Image.fromarray(np.random.default_rng(number).integers(256, size=(5, 5, 3), dtype=np.uint8)).resize(
        (100, 100)
    )


def video(folder, number):
    """Three frames, and a smaller copy of the last."""
    for frame in range(3):
        save(image := scene(number).crop((frame, 0, 96 + frame, 96)), Path(folder, f"{number}-{frame}.png"))
    save(image.resize((60, 60)), Path(folder, f"{number}-copy.jpg"))


def roles_by_scene(*outcomes):
    roles = defaultdict(set)
    for entry in (entry for found in outcomes for entry in snapshot_of(found).entries):
        roles[Path(entry.uri).name.partition("-")[0]].add(entry.role)
    return roles.values()


@pytest.mark.parametrize("by", ["looks", "column"])
def test_a_drawn_split_keeps_them_together(home, by):
    for number in range(24):
        video(f"videos/{'ab'[number % 2]}", number)
    records = [(save(scene(n), Path(f"stills/{n // 4}-{n}.png")), "ab"[n % 2], n // 4) for n in range(96)]
    table = write_table(Path("patients.csv"), [("path", "label", "group"), *records])
    roles = roles_by_scene(call_json("run", f"--target={'videos' if by == 'looks' else table}", *BRIEF))
    assert {frozenset(each) for each in roles} == {frozenset([role]) for role in ("labeled", "unlabeled", "test")}


def test_no_copy_of_a_holdout_image_trains_even_after_its_original_has_gone(home):
    for number in range(30):
        video(f"labeled/{'ab'[number % 2]}", number)
        save(scene(number).resize((70, 70)), Path(f"unlabeled/{number}-again.jpg"))
        save(scene(100 + number), Path(f"unlabeled/{100 + number}-only.png"))
    first = call_json("run", "--labeled=labeled", "--unlabeled=unlabeled", *BRIEF)
    for path in Path("labeled").glob("*/*"):
        Image.open(path).resize((50, 50)).save(path)
    held = [roles for roles in roles_by_scene(first, call_json("retrain")) if "holdout" in roles]
    assert (len(held) > 3, all(roles == {"holdout"} for roles in held)) == (True, True)


def test_check_reports_them_between_given_inputs(home):
    for number in range(12):
        video(f"source/{'ab'[number % 2]}", number)
        save(scene(100 + number), Path(f"unlabeled/{number}.png"))
        save(scene(number + 9).resize((80, 80)), Path(f"test/{'ba'[number % 2]}/{number}.jpg"))
    (notice,) = call_json("check", "--source=source", "--unlabeled=unlabeled", "--test=test", *BRIEF)["notices"]
    assert notice.startswith("3 test images are near-duplicates of source images")


def test_among_many_images_copies_are_found_and_a_fixed_camera_is_no_video():
    draws = np.random.default_rng(0)
    originals = draws.integers(20, 230, (5000, 12, 12, 3))
    found = np.array(near_duplicates(np.concatenate([originals, originals + draws.integers(-9, 9, originals.shape)])))
    assert ((found[:5000] == found[5000:]).mean() > 0.99, len(set(found[:5000]))) == (True, 5000)
    part, lighting = originals[0], draws.normal(size=(2, 12, 12, 3))
    line = part + np.tensordot(draws.normal(size=(1000, 2)), lighting, 1) + draws.normal(0, 0.05, (1000, 12, 12, 3))
    assert np.bincount(near_duplicates(line)).max() <= 300
