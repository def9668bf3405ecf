import shutil
from collections import Counter
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from samples import CLASSES, inputs, prepared, save, settings_for, shape

from pacflow.data.classes import likely_meant
from pacflow.data.inputs import list_inputs
from pacflow.data.shards import Decoding, pixel_shards
from pacflow.data.snapshot import ROLES, Snapshot
from pacflow.errors import RunError, UserError
from pacflow.standalone.decode import decode
from pacflow.store.files import Files

OFFICE = Path(__file__).parents[3] / "shared/data/office31"


@pytest.fixture
def own(task, tmp_path):
    return Path(shutil.copytree(task, tmp_path / "task"))


def test_shards_hold_each_images_own_pixels(store, task):
    snapshot, _, decoded = prepared(store, inputs(task))
    assert decoded == len(snapshot.entries) == 36 + 6 + 42
    entries = snapshot.entries[::-5]
    expected = np.stack([decode(Path(entry.uri).read_bytes(), 18) for entry in entries])
    assert np.array_equal(pixel_shards(store, Decoding(18)).take([entry.image for entry in entries]), expected)


def test_only_new_and_changed_files_are_read(store, own, monkeypatch):
    before, _, _ = prepared(store, inputs(own))
    shards = {path: path.stat().st_mtime_ns for path in Path(store.uri).glob("pixels/**/*.npy")}
    changed = [save(shape("triangle", 99, True), own / "unlabeled/new.png")]
    changed.append(save(shape("triangle", 98), own / "source/triangle/0.png"))
    reads, read = [], Files.read
    monkeypatch.setattr(Files, "read", lambda self, uri: reads.append(uri) or read(self, uri))
    after, _, decoded = prepared(store, inputs(own))
    assert {uri for uri in reads if uri.endswith(".png")} == set(map(str, changed))
    assert decoded == 2
    assert after.digest("labeled") == before.digest("labeled")
    assert after.digest("source") != before.digest("source")
    assert shards == {path: path.stat().st_mtime_ns for path in shards}


def test_classes_match_by_name_and_a_target_only_class_is_new(store, own):
    (own / "labeled/letter_ell").rename(own / "labeled/Letter Ell")
    shutil.rmtree(own / "labeled/letter_tee")
    save(shape("triangle", 77, True), own / "labeled/arrow/0.png")
    snapshot, summary, _ = prepared(store, inputs(own))
    assert snapshot.classes == ["arrow", *CLASSES]
    assert Counter(entry.label for entry in snapshot.of("labeled")) == {"arrow": 1, "letter_ell": 2, "triangle": 2}
    assert any("New classes" in notice and "arrow" in notice for notice in summary.notices)


def test_a_misspelt_class_is_refused_unless_declared_new(store, own):
    (own / "labeled/triangle").rename(own / "labeled/trinagle")
    with pytest.raises(UserError, match="'trinagle' looks like a misspelling of 'triangle'"):
        prepared(store, inputs(own))
    assert "trinagle" in prepared(store, {**inputs(own), "data.new_classes": ["trinagle"]})[0].classes


@pytest.mark.parametrize(
    ("name", "beside", "meant"),
    [
        ("dgo", [], "dog"),
        ("backpack", [], "back pack"),
        ("cog", ["dog"], None),
        ("grade 2", [], None),
        ("fox", [], None),
    ],
)
def test_what_counts_as_a_misspelling(name, beside, meant):
    assert likely_meant(name, ["dog", "back pack", "grade 1"], beside) == meant


def test_drawn_splits_are_seeded_and_share_no_image(store, own):
    for path in list(own.glob("test/*/*.png")):
        shutil.copy(path, path.with_name(f"copy of {path.name}"))
    shutil.copy(own / "source/triangle/0.png", own / "test/triangle/from source.png")
    values = {"data.source": str(own / "source"), "data.target": str(own / "test"), "data.shots": 2}
    values["data.validation_shots"] = 1
    snapshot, summary, _ = prepared(store, values)
    assert summary.counts == {"source": 36, "labeled": 6, "validation": 3, "test": 3, "unlabeled": 12, "holdout": 0}
    assert not any(set(snapshot.images(a)) & set(snapshot.images(b)) for a, b in combinations(ROLES, 2))
    assert prepared(store, values)[0] == snapshot
    assert prepared(store, {**values, "seed": 1})[0].images("labeled") != snapshot.images("labeled")
    with pytest.raises(UserError, match="needs 10 images"):
        prepared(store, {**values, "data.shots": 9})


def test_answers_are_stored_apart_from_what_training_loads(store, task):
    snapshot, _, _ = prepared(store, inputs(task, "test"))
    snapshot.save(store / "snapshot")
    assert {entry.label for entry in Snapshot.load(store / "snapshot").of("test")} == {None}
    assert Snapshot.load(store / "snapshot", with_answers=True) == snapshot


def test_a_few_bad_images_are_skipped_and_many_stop_the_run(store, own):
    (own / "unlabeled/empty.png").touch()
    shutil.copy(own / "labeled/triangle/0.png", own / "labeled/letter_tee/twin.png")
    _, summary, _ = prepared(store, inputs(own))
    assert summary.unreadable == {str(own / "unlabeled/empty.png"): "the file is empty"}
    assert any("two labels" in notice and "twin.png" in notice for notice in summary.notices)
    for number in range(5):
        (own / f"unlabeled/bad{number}.jpg").write_text("no image")
    with pytest.raises(UserError, match="6 of 48 images cannot be read"):
        prepared(store, inputs(own))


@pytest.mark.parametrize("damage", [lambda whole: whole[:500], lambda whole: whole[:500] + b"rot" + whole[503:]])
def test_a_damaged_shard_is_named(store, task, damage):
    snapshot, _, _ = prepared(store, inputs(task))
    for shard in Path(store.uri).glob("pixels/**/*.npy"):
        shard.write_bytes(damage(shard.read_bytes()))
    with pytest.raises(RunError, match=r"\.npy is damaged"):
        pixel_shards(store, Decoding(18)).take(snapshot.images("source"))


def test_labels_that_match_no_source_class_are_refused(task):
    values = {**inputs(task), "data.labeled": str(task)}
    with pytest.raises(UserError, match="No target class"):
        list_inputs(Files(), settings_for(values).data)


@pytest.mark.skipif(not OFFICE.exists(), reason="Office-31 is not beside the checkout")
def test_the_published_lists_are_used_as_they_are(store):
    lists = {
        "source": "labeled_source_images_webcam",
        "labeled": "labeled_target_images_amazon_3",
        "unlabeled": "unlabeled_target_images_amazon_3",
        "validation": "validation_target_images_amazon_3",
    }
    snapshot, summary, _ = prepared(store, {f"data.{key}": f"{OFFICE}/lists/{name}.txt" for key, name in lists.items()})
    assert summary.counts == {
        "source": 795,
        "labeled": 93,
        "unlabeled": 2724,
        "validation": 93,
        "test": 0,
        "holdout": 0,
    }
    assert (len(snapshot.classes), snapshot.classes[0]) == (31, "back_pack")
    assert summary.overlap["unlabeled/validation"] == len(set(snapshot.images("validation")))
    assert summary.overlap["labeled/unlabeled"] > 0
