"""Labels are the one thing that users cannot make again."""

import hashlib
import shutil

import pytest
from in_process import call
from samples import CLASSES, save, shape
from trained import rows, snapshot_of, write_table

from pacflow.data.ledger import ModelFolder
from pacflow.errors import RunError, UserError
from pacflow.store.home import open_store


def content(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def test_a_label_follows_its_picture_and_not_its_name(project):
    moved, overwritten, deleted = project.arrive(100)
    expected = {content(path): name for path, name in zip((moved, overwritten, deleted), CLASSES, strict=True)}
    project.label(dict(zip((moved, overwritten, deleted), CLASSES, strict=True)))
    moved = moved.rename(moved.with_name("renamed.png"))
    save(shape("triangle", 101, True), overwritten)
    deleted.unlink()
    listed = project.added()
    assert listed[moved] == "letter_ell"
    assert {content(path): label for path, label in listed.items()} == expected

    labeled = {entry.image: entry.label for entry in snapshot_of(project.retrain()).of("labeled")}
    assert (len(labeled), expected.items() <= labeled.items(), content(overwritten) in labeled) == (9, True, False)
    assert [row["role"] for row in rows(call("labels", "shapes"))] == ["train"] * 9


def test_a_wrong_batch_is_undone_and_labels_are_withdrawn(project):
    ell, tee, triangle = project.arrive(100)
    project.label({ell: "letter_ell", tee: "letter_tee"})
    assert "as batch 2" in project.label({tee: "triangle", triangle: "letter_ell"})
    call("label", "shapes", "--undo=2")
    assert project.added() == {ell: "letter_ell", tee: "letter_tee"}
    call("labels", "shapes", "--output=labels.csv")
    tee.unlink()
    project.label({tee: ""}, "--withdraw")
    assert project.added() == {ell: "letter_ell"}
    with pytest.raises(UserError, match="has a label that was added"):
        project.label({triangle: "triangle"}, "--withdraw")
    history = rows(call("labels", "shapes", "--history"))
    assert [(row["batch"], row["label"]) for row in history[-3:]] == [("3", "letter_tee"), ("3", ""), ("4", "")]
    call("label", "shapes", "labels.csv")  # an export restores them, even where the file has gone
    assert sorted(project.added().values()).count("letter_tee") == 1 + 2


def test_an_added_label_overrides_the_same_picture_in_the_labelled_folder(project):
    (typo := project.data / "labeled/triangel").mkdir()
    picture = shutil.copy(project.arrive(100)[2], typo / "copy.png")
    project.label({project.data / "unlabeled/triangle-100.png": "triangle"})
    assert [
        entry.label for entry in snapshot_of(project.retrain()).of("labeled") if entry.image == content(picture)
    ] == ["triangle"]


def test_a_suggested_file_that_was_overwritten_takes_no_label(project):
    asked = rows(call("suggest", "shapes", project.data / "unlabeled", "--count=2"))
    table = write_table(
        project.root / "filled.csv", [asked[0], *((row | {"label": "triangle"}).values() for row in asked)]
    )
    shape("letter_ell", 500, True).save(asked[1]["path"])
    with pytest.raises(UserError, match="no longer the picture that was listed"):
        call("label", "shapes", table)
    assert not project.added()


def test_label_reads_a_data_set_with_splits_and_refuses_two_labels_for_one_picture(project):
    for number, split in enumerate(["train", "val", "test"]):
        for name in CLASSES:
            save(shape(name, 200 + number, True), project.root / "more" / split / name / "1.png")
    assert "Its test images are left out" in call("label", "shapes", "more")
    assert sorted(project.added().values()) == sorted(CLASSES * 2)
    shutil.copy(project.root / "more/val/triangle/1.png", project.root / "more/train/letter_ell/2.png")
    with pytest.raises(UserError, match="One picture has two labels"):
        call("label", "shapes", "more")


def test_a_class_map_leaves_added_labels_that_use_the_models_names_alone(project):
    project.retrain("data.class_map=[triangle=letter_ell, letter_ell=triangle]")
    project.label({(picture := project.arrive(100)[0]): "triangle"})
    found = project.retrain("data.class_map=[triangle=letter_ell, letter_ell=triangle]")
    assert [entry.label for entry in snapshot_of(found).of("labeled") if entry.image == content(picture)] == [
        "triangle"
    ]


def test_a_run_that_registers_nothing_changes_nothing(project):
    def lasting():
        return {file.name: file.read() for file in ModelFolder(open_store(), "shapes").place.walk()}

    before, source = lasting(), project.data / "source"
    with pytest.raises(RunError, match="diverged"):
        project.retrain(
            f"data.labeled={project.data / 'test'}",
            "data.holdout_after=1",
            "gate.unverified=wait",
            "train.head_learning_rate=1e30",
        )
    assert lasting() == before
    found = project.retrain(f"data.source=[{source}, {project.data / 'test'}]")
    assert len(snapshot_of(found).of("source")) == 36 + 24
