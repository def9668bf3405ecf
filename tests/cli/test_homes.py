"""A home, a store and their MLflow belong together."""

import json
import os
import shutil
from pathlib import Path

import pytest
from in_process import at_home, call, call_json
from samples import TINY, inputs, options, pacflow, states
from trained import rows

from pacflow.errors import RunError, UserError
from pacflow.runs.step import VERSIONS
from pacflow.store import layout
from pacflow.store.home import open_store
from pacflow.store.path import StorePath


def contents(folder):
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in folder.rglob("*") if path.is_file()}


def test_a_copy_works_and_never_touches_its_original(project, tmp_path):
    project.label({project.arrive(100)[0]: "letter_ell"})
    expected = call("predict", "shapes", project.data / "test")
    copy, before = Path(shutil.copytree(project.home, tmp_path / "a 100% copy")), contents(project.home)
    with at_home(copy):
        assert project.retrain()["model_uri"] == "models:/shapes/2"
        call("gc", "--yes")
        assert contents(project.home) == before
        shutil.rmtree(project.home)
        assert call("predict", "models:/shapes/1", project.data / "test") == expected
    with at_home(copy.rename(tmp_path / "moved")):
        assert len(rows(call("predict", "models:/shapes/2", project.data / "test"))) == 24
        assert project.retrain()["status"] == "no new data"
    assert not copy.exists()
    assert not project.home.exists()


def test_no_command_writes_with_the_wrong_mlflow_until_that_is_meant(project, tmp_path):
    table, store = project.root / "batch.csv", project.home / "store"
    project.label({project.arrive(100)[0]: "letter_ell"})
    project.retrain()
    kept = contents(store / "results") | contents(store / "models")
    commands = [("gc", "--yes"), ("retrain", "--name=shapes"), ("run", *options(TINY | inputs(project.data)))]
    commands += [("label", "shapes", table), ("promote", "shapes", 1), ("rollback", "shapes")]
    with at_home(tmp_path / "other", {"PACFLOW_STORE": str(store)}):
        for command in commands:
            with pytest.raises(UserError, match=r"belongs with .* 'pacflow relink'"):
                call(*command)
        assert contents(store / "results") | contents(store / "models") == kept
        assert "no versions of shapes" in call("relink")
        call("gc", "--yes")
        assert list(store.glob("results/prepare/*/manifest.parquet"))
        assert (project.retrain()["gate"]["decision"], len(project.added())) == ("first", 1)
    with (
        at_home(Path(shutil.copytree(tmp_path / "other", tmp_path / "copy")), {"PACFLOW_STORE": str(store)}),
        pytest.raises(UserError, match="belongs with"),
    ):
        call("gc", "--yes")
    with pytest.raises(UserError, match="belongs with"):
        call("gc", "--yes")


def test_labels_do_not_go_to_a_store_that_never_knew_the_name(project, tmp_path):
    with (
        at_home(project.home, {"PACFLOW_STORE": str(tmp_path / "empty")}),
        pytest.raises(UserError, match="another store"),
    ):
        project.label({project.arrive(100)[0]: "letter_ell"})


def test_only_a_command_that_stores_something_makes_a_home(project, tmp_path):
    call("export", "shapes", "--output=exported")
    wrong = tmp_path / "elsewhere/pacflow-home"
    wrong.parent.mkdir()
    refused = pacflow(
        wrong, "predict", "shapes", project.data / "test", env={"PACFLOW_HOME": "", "MLFLOW_TRACKING_URI": ""}
    )
    assert (refused.returncode, f"in the home {wrong}" in refused.stderr) == (2, True)
    with at_home(wrong):
        for command in ("retrain", "--name=shapes"), ("labels", "shapes"), ("rollback", "shapes"), ("policy", "shapes"):
            with pytest.raises(UserError, match="no model shapes in the home"):
                call(*command)
        with pytest.raises(UserError, match="does not exist"):
            call("run", "--source=photos", "--unlabeled=sketches")
        call("gc", "--yes")
        call("schedule", "list")
        call("doctor", "--backbone=convnet")
        call("check", *options(TINY | inputs(project.data)))
        call("predict", "exported", project.data / "test")
        call("suggest", "exported", project.data / "test")
    assert not list(wrong.parent.iterdir())


def test_gc_collects_unfinished_files_but_not_one_that_is_being_written(project):
    folder = project.home / "store/backbones"
    left, live = folder / f".{'a' * 32}.partial", folder / f".{'b' * 32}.{os.getpid()}.partial"
    left.write_bytes(b"half"), live.write_bytes(b"half")
    assert "unfinished files" in call("gc", "--yes")
    assert (left.exists(), live.exists()) == (False, True)


def test_a_checkpoint_stays_until_the_result_is_whole(project, monkeypatch):
    write = StorePath.write_json

    def fail_on_training(place, value):
        if "/train/" in place.uri:
            raise OSError(28, "No space left on device")
        write(place, value)

    with monkeypatch.context() as patch, pytest.raises(RunError, match="disk is full"):
        patch.setattr(StorePath, "write_json", fail_on_training)
        project.retrain("checkpoint_seconds=0", "seed=1")
    assert any(layout.checkpoint(result).exists() for result in layout.all_results(open_store()))
    project.retrain("checkpoint_seconds=0", "seed=1")
    assert not any(layout.checkpoint(result).exists() for result in layout.all_results(open_store()))


def test_a_study_runs_a_cell_again_once_a_step_has_changed(home, task, monkeypatch):
    settings = TINY | inputs(task, "test") | {"method": "s+t", "train.steps": 3}
    Path("study.yaml").write_text(json.dumps({"settings": settings, "grid": {"method": ["s+t"]}, "seeds": [0]}))

    def evaluations():
        call_json("study", "study.yaml")
        return len(list(home.glob("store/results/evaluate/*")))

    assert (evaluations(), evaluations()) == (1, 1)
    monkeypatch.setitem(VERSIONS, "evaluate", -1)
    assert evaluations() == 2


@pytest.mark.parametrize("target", ["data/test/triangle/5.png", "list.csv", "link.csv", "pacflow-home/mlflow.db"])
def test_no_output_replaces_an_input(project, target):
    Path("list.csv").write_text("path\ndata/test/triangle/5.png\n")
    Path("link.csv").symlink_to("list.csv")
    call("labels", "shapes")
    before = Path(target).read_bytes()
    with pytest.raises(UserError, match="Name another file"):
        call("predict", "shapes", "list.csv", "--output", target)
    assert Path(target).read_bytes() == before


def test_a_chart_does_not_replace_a_training_image(project):
    with pytest.raises(UserError, match="is an input"):
        call("compare", "shapes", "--picture=data/source/triangle/0.png")


def test_an_output_that_is_no_file_is_written_to_and_not_replaced(project):
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        call("predict", "shapes", "data/test/triangle", "data/test/letter_ell", "--output=pipe")
        assert (len(rows(reader.read())), Path("pipe").is_fifo()) == (16, True)


def test_frozen_pretraining_is_made_again_for_other_labels(project):
    frozen = ("model.frozen=true", "method=pac", "pretext=rotation", "train.steps=2")
    assert states(project.retrain(*frozen))["pretrain"] == "done"
    (project.data / "labeled/triangle/0.png").rename(project.data / "labeled/letter_tee/9.png")
    assert states(project.retrain(*frozen))["pretrain"] == "done"
