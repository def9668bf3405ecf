"""evaluate, audit and embed, as commands and from Python."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from in_process import call, call_json
from PIL import Image
from samples import BIN, CLASSES, save, shape
from trained import QUICK, rows, write_table

import pacflow
from pacflow.evaluation.side_by_side import threshold_for
from pacflow.tracking.connection import connected


def test_evaluate_scores_every_model_on_the_same_fresh_images(project):
    project.retrain("train.steps=1")
    paths = [*project.data.glob("test/*/*"), *project.data.glob("labeled/*/*")]
    records = [(path, path.parent.name.upper(), "<b>north" if int(path.stem) % 2 else "south") for path in paths]
    table = write_table(Path("test.csv"), [("path", "label", "site"), *records])
    found = call_json("evaluate", "models:/shapes/2", "shapes", f"--test={table}", "--report=page.html")
    weak, good = found["models"]
    for scores, model in (weak, "models:/shapes/2"), (good, "shapes"):
        right = [row["label"] == Path(row["path"]).parent.name for row in rows(call("predict", model, "data/test"))]
        assert (scores["model"], scores["images"], scores["accuracy"]) == (model, 24, np.mean(right))
    change = good["difference"]
    assert change["gain_low"] < change["gain"] == pytest.approx(good["accuracy"] - weak["accuracy"])
    assert 0 < change["gain"] < change["gain_high"]
    assert (list(good["classes"]), good["columns"]["site"]["south"]["images"]) == (list(CLASSES), 12)
    assert found["notices"] == ["Left out, since a model learnt them with their labels: 6 images."]
    page = Path("page.html").read_text()
    assert ("Fixed by shapes" in page, "&lt;b&gt;north" in page) == (True, True)
    with connected() as client:
        logged = client.search_runs(
            [client.get_experiment_by_name("shapes").experiment_id], "metrics.`test/images` > 0"
        )
    assert {run.data.params["model"]: run.data.metrics["test/accuracy"] for run in logged} == {
        "models:/shapes/1": good["accuracy"],
        "models:/shapes/2": weak["accuracy"],
    }
    assert "points (" in call("evaluate", "models:/shapes/2", "shapes", f"--test={table}")


def test_compare_scores_every_version_on_images_that_none_learnt(project):
    project.label({path: path.parent.name for path in project.data.glob("test/*/5.png")})
    for name in CLASSES:
        save(shape(name, 400, True), project.data / "test" / name / "400.png")
    project.retrain("train.steps=1")
    expected = call_json("evaluate", "models:/shapes/1", "models:/shapes/2", "--test=data/test")["models"]
    for _ in "scored", "remembered":
        found = rows(call("compare", "shapes", "--csv=-"))
        assert [(float(row["accuracy"]), row["accuracy_on"]) for row in found] == [
            (scores["accuracy"], "the same 24") for scores in expected
        ]


def test_the_threshold_is_the_lowest_confidence_that_reaches_the_precision():
    right, confidence = np.array([1, 1, 0, 1, 1, 0, 0], bool), np.array([0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.4])
    assert vars(threshold_for(right, confidence, 0.8)) == {"confidence": 0.5, "coverage": 5 / 7}
    assert threshold_for(~right, confidence, 0.8) is None


def test_audit_puts_wrong_labels_first_and_label_reads_its_corrected_table(project):
    for name in CLASSES:
        for seed in range(300, 315):
            save(shape(name, seed, True), Path("given", name, f"{name}-{seed}.png"))
    Path("given/triangle/triangle-300.png").rename("given/letter_ell/triangle-300.png")
    shutil.copy("given/letter_tee/letter_tee-301.png", "given/triangle/letter_tee-copy.png")
    call("audit", "shapes", "given", "--output=suspects.csv")
    found = rows(Path("suspects.csv").read_text())
    assert {Path(row["path"]).stem for row in found[:2]} == {"triangle-300", "letter_tee-copy"}
    assert (len(found), sum("the same picture as" in row["problem"] for row in found[:3])) == (46, 2)
    corrected = [row | {"label": row["guess"]} for row in found[:2]] + found[2:]
    call("label", "shapes", write_table(Path("suspects.csv"), [found[0], *(row.values() for row in corrected)]))
    assert all(path.name.startswith(label) for path, label in project.added().items())


def test_embed_writes_a_row_for_each_file(project):
    Path("data/test/triangle/empty.png").touch()
    call("embed", "shapes", "data/test", "--output=features.parquet")
    table = pd.read_parquet("features.parquet")
    assert (np.stack(table["features"].dropna()).shape, list(table["error"].dropna())) == (
        (24, 128),
        ["the file is empty"],
    )


def test_python_takes_paths_images_and_arrays(project):
    model, path = pacflow.load("shapes"), project.data / "test/triangle/5.png"
    image = Image.open(path)
    found = model.predict(
        [path, image, np.asarray(image), np.asarray(image) / 255, path.read_bytes(), str(path), b"text"]
    )
    assert (list(found["label"][:6]), found["error"].count(), model.uri) == (["triangle"] * 6, 1, "models:/shapes/1")
    assert np.ptp(found["confidence"][:6]) < 1e-4
    assert (len(model.predict(project.data / "test")), len(model.predict(np.stack([image] * 4)))) == (24, 4)
    with pytest.raises(pacflow.UserError, match="no model"):
        pacflow.load("nothing")
    with pytest.raises(pacflow.UserError, match=r"Unknown setting sorce"):
        pacflow.run(sorce="photos")


def test_a_program_runs_with_nothing_but_the_import_and_may_change_its_home(task, tmp_path):
    brief = QUICK | {"train.steps": 2}
    program = f"""
import os, pacflow
for home in "one", "other":
    os.environ["PACFLOW_HOME"] = home
    result = pacflow.run(source="{task}/source", unlabeled="{task}/unlabeled", name="x", settings={brief})
    print(result.model_uri, len(pacflow.load("x").predict(["{task}/test/triangle/5.png"])))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, cwd=tmp_path, timeout=600)
    assert done.stdout == "models:/x/1 1\n" * 2, done.stderr


def test_files_one_at_a_time_and_many_arrays_get_a_folders_answers(project):
    model, broken = pacflow.load("shapes"), project.data / "test" / "broken.png"
    paths = (whole := model.predict(project.data / "test"))["path"]
    singly = pd.concat([model.predict(path) for path in paths], ignore_index=True)
    pd.testing.assert_frame_equal(singly, whole, atol=1e-4)
    arrays = model.predict(np.stack([np.asarray(Image.open(path)) for path in paths] * 6))
    assert list(arrays["confidence"]) == pytest.approx(list(whole["confidence"]) * 6, abs=1e-4)
    broken.write_text("no image")
    assert "not an image" in model.predict(broken)["error"][0]


def test_a_command_that_has_loaded_torchs_compiler_ends_in_silence(project):
    command = [BIN / "pacflow", "export", "shapes", "--format=onnx", "--output=exported"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert (done.returncode, done.stdout, done.stderr) == (0, "exported\n", "")


def test_the_version_and_the_defaults_are_shown(home):
    assert call("--version").startswith("pacflow 0.")
    shown = dict(line.split()[:2] for line in call("settings", "--preset=paper").splitlines())
    assert (shown["model.backbone"], shown["gate.unverified"]) == ("resnet34", "evidence")
    assert dict(line.split()[:2] for line in call("settings").splitlines())["train.steps"] == "300*"
