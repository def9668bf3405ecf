"""A run that starts from the user's model, and the smaller forms of its result."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import timm
import torch
from in_process import call, call_json
from PIL import Image
from safetensors.torch import load_file
from samples import CLASSES, options, save, shape, states
from torchvision.transforms.functional import normalize
from trained import rows, snapshot_of

import pacflow
from pacflow.errors import RunError, UserError
from pacflow.runs.record import RunRecord

NAMES = ["Triangle", "letter tee", "letter_ell"]  # the user's order and spelling
FOLDERS = ["triangle", "letter_tee", "letter_ell"]
SMALL = {"model.backbone": "convnet", "model.image_size": 16, "model.frozen": True, "replicas": 1, "train.steps": 60}
SMALL |= {"start.steps": 30, "start.teaching_steps": 40, "start.learning_rate": 0.001, "data.near_duplicates": False}


def as_tensor(images):
    return torch.tensor(np.array([np.asarray(image) for image in images])).permute(0, 3, 1, 2) / 255


def build(classes=3):
    return timm.create_model("test_resnet", num_classes=classes)


@pytest.fixture(scope="module")
def weights():
    torch.manual_seed(0)
    network, pairs = build(), [(shape(name, seed), k) for k, name in enumerate(FOLDERS) for seed in range(12)]
    optimizer, images = torch.optim.AdamW(network.parameters(), 0.003), as_tensor(image for image, _ in pairs)
    for _ in range(40):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(network(images), torch.tensor([k for _, k in pairs])).backward()
        optimizer.step()
    return network.state_dict()


@pytest.fixture
def data(home, task, weights):
    torch.save(weights, "mine.pt")
    config = {"input_size": [3, 32, 32], "crop_pct": 1, "mean": [0] * 3, "std": [1] * 3, "interpolation": "bilinear"}
    Path("config.json").write_text(json.dumps(config))
    pacflow.import_model("mine.pt", "mine", "test_resnet", NAMES, "config.json")
    return Path(shutil.copytree(task, "data"))


def adapt(*flags, settings=None):
    given = options(SMALL | (settings or {}))
    return call_json("run", "--from=mine", "--name=mine", "--unlabeled=data/unlabeled", *flags, *given)


def assert_drops_in(model, names=NAMES):
    call("export", model, "--format=torch", "--output=out")
    (network := build(len(names))).load_state_dict(load_file("out/state_dict.safetensors"), strict=True)
    found = rows(call("predict", model, "data/test"))
    steps, images = json.loads(Path("out/preprocessing.json").read_text()), (Image.open(row["path"]) for row in found)
    expected = network.eval()(normalize(as_tensor(images), steps["mean"], steps["std"])).softmax(dim=1)
    assert [row["label"] for row in found] == [names[k] for k in expected.argmax(dim=1)]
    assert [float(row["confidence"]) for row in found] == pytest.approx(expected.amax(dim=1).tolist(), abs=1e-3)
    shutil.rmtree("out")


def test_with_no_source_the_same_network_comes_back_adapted_and_retraining_keeps_it(data):
    found = adapt("--labeled=data/labeled", "--test=data/test", "--keep-architecture")
    assert found["candidate"] in ("own", "student") and found["metrics"]["accuracy"] > 0.85
    assert "On the same 24 images, today's model (models:/mine/1) is right on" in found["verdict"]
    assert "Today's model and the new one" in Path(found["report"]).read_text()
    assert_drops_in(found["model_uri"])

    call("promote", "mine", 2)
    call("gc", "--yes")
    for seed in range(2):
        save(Image.new("RGB", (32, 32), (200, 10 + seed, 10)), data / "labeled" / "blank" / f"{seed}.png")
    again = call_json("retrain", "--name=mine")
    assert RunRecord(again["folder"]).plan.settings.start.model == "models:/mine/1"
    assert_drops_in(again["model_uri"], [*NAMES, "blank"])


@pytest.mark.parametrize("best", ["baseline", "adapted"])
def test_a_better_candidate_teaches_it_and_the_old_domain_is_reported(data, monkeypatch, best):
    monkeypatch.setattr("pacflow.evaluation.ranking._scores", lambda found, _: {name: name == best for name in found})
    found = adapt("--source=data/source", "--labeled=data/labeled", "--keep-architecture", settings={"start.steps": 1})
    assert (found["candidate"], states(found)["teach"]) == ("student", "done")
    assert found["metrics"]["estimate"] <= found["metrics"][f"candidate/{best}/estimate"]
    assert "On 6 labelled images today's model (models:/mine/1) is right on" in found["verdict"]
    assert "On 36 training images of the old domain, accuracy goes from 100.0% to" in found["verdict"]
    teacher = RunRecord(found["folder"]).result_of({"adapted": "train"}.get(best, best))
    assert json.loads((teacher / "model.json").read())["classes"] == NAMES
    assert_drops_in(found["model_uri"])


def test_with_no_label_at_all_its_guesses_teach_but_are_never_kept_as_labels(data):
    found = adapt()
    assert found["candidate"] == "own"
    assert {entry.role for entry in snapshot_of(found).entries} == {"unlabeled"}
    assert RunRecord(found["folder"]).summary_of("choose")["candidates"].keys() == {"baseline", "adapted", "own"}
    assert "No target label could check them" in found["verdict"] and "differ on" in found["verdict"]
    assert rows(call("labels", "mine")) == []


def test_classes_that_never_occur_are_named_and_stop_nothing(data, weights):
    bias = torch.cat([weights["fc.bias"], torch.tensor([-50.0])])
    torch.save(weights | {"fc.weight": weights["fc.weight"][[0, 1, 2, 0]] * 1.0, "fc.bias": bias}, "wider.pt")
    pacflow.import_model("wider.pt", "mine", "test_resnet", [*NAMES, "square"], "config.json")
    call("promote", "mine", 2)
    found = adapt("--labeled=data/labeled", "--test=data/test")
    assert "such as 'square'" in RunRecord(found["folder"]).statuses()["inspect"].notices[0]
    assert found["metrics"]["accuracy"] > 0.8


def test_an_onnx_file_is_a_teacher_but_no_start(data, weights):
    (network := build()).load_state_dict(weights)
    torch.onnx.export(network.eval(), (torch.zeros(1, 3, 32, 32),), "mine.onnx", verbose=False)
    pacflow.import_model("mine.onnx", "mine", classes=NAMES, preprocessing="config.json")
    call("promote", "mine", 2)
    with pytest.raises(UserError, match="an ONNX file, which cannot be trained"):
        adapt("--keep-architecture")
    assert "own" not in states(adapt())
    with pytest.raises(UserError, match="Give some with --images"):
        pacflow.distill("models:/mine/2", "convnet", weights="random")
    made = pacflow.distill("models:/mine/2", "convnet", images="data/unlabeled", weights="random", size=16, steps=2)
    assert pacflow.load(made.model_uri).classes == NAMES


def test_mistakes_are_named_before_any_training(data):
    (data / "labeled" / "triangle").rename(data / "labeled" / "triangel")
    with pytest.raises(UserError, match="'triangel' looks like a misspelling of 'Triangle'"):
        adapt("--labeled=data/labeled")
    pacflow.import_model("mine.pt", "numbered", "test_resnet", preprocessing="config.json")
    for flags, message in (
        (["--from=numbered", "--source=data/source"], "import the model with --classes"),
        (["--from=absent"], "There is no model"),
        (["--from=mine", "--preset=paper"], "Use the preset auto or fast"),
        (["--source=data/source", "--keep-architecture"], "needs --from"),
        (["--from=./data", "--set=data.confined_to=[data/unlabeled]"], "outside"),
    ):
        with pytest.raises(UserError, match=message):
            call("run", "--unlabeled=data/unlabeled", *flags)


def test_a_student_learns_its_teachers_answers_and_loads_in_timm(project):
    small = ["--backbone=test_resnet", "--weights=random", "--size=32", "--steps=120"]
    found = call_json("distill", "shapes", *small)
    assert (found["model_uri"], found["teacher"], found["images"]) == (
        "models:/shapes-test_resnet/1",
        "models:/shapes/1",
        4,
    )
    assert 0 < found["megabytes"] < 3 and found["milliseconds"] > 0
    taught, learnt = (
        [row["label"] for row in rows(call("predict", name, "data/test"))] for name in ("shapes", found["model_uri"])
    )
    assert np.mean(np.array(taught) == np.array(learnt)) > 0.8
    assert_drops_in(found["model_uri"], CLASSES)


def probabilities(folder, paths):
    """As the export's own account of its preprocessing says."""
    steps, images = json.loads(Path(folder, "preprocessing.json").read_text()), list(map(Image.open, paths))
    for image in images:
        image.draft("RGB", tuple(steps["jpeg_draft"]))
    side, crop = steps["resize"]["width"], steps["centre_crop"]
    pixels = 255 * as_tensor(image.resize((side, side), Image.Resampling.BILINEAR) for image in images).numpy()
    inside = slice((side - crop) // 2, (side - crop) // 2 + crop)
    return onnxruntime.InferenceSession(f"{folder}/model.onnx").run(None, {"images": pixels[..., inside, inside]})[0]


def test_onnx_gives_what_predict_does_on_large_jpegs_and_int8_is_checked_against_it(project, monkeypatch):
    paths = [save(shape(name, 40, True).resize((3000, 2000)), Path(f"large/{name}.jpg")) for name in CLASSES]
    call("export", "shapes", "--format=onnx", "--output=float")
    expected = [float(row["confidence"]) for row in rows(call("predict", "shapes", "large"))]
    assert probabilities("float", paths).max(axis=1) == pytest.approx(expected, abs=1e-3)

    call("export", "shapes", "--format=onnx", "--int8", "--output=int8")
    assert "QuantizeLinear" in {node.op_type for node in onnx.load("int8/model.onnx").graph.node}
    assert json.loads(Path("int8/int8.json").read_text())["agreement"] >= 0.97
    assert list(probabilities("int8", paths).argmax(axis=1)) == list(probabilities("float", paths).argmax(axis=1))

    def spoiling(model, *_):
        for each in (each for each in model.graph.initializer if len(each.dims) == 4):
            each.raw_data = bytes(len(each.raw_data))
        return {"all": lambda output: onnx.save(model, output)}

    monkeypatch.setattr("pacflow.models.onnx_export._ways", spoiling)
    with pytest.raises(RunError, match="Export it without --int8"):
        call("export", "shapes", "--format=onnx", "--int8", "--output=spoilt")
    assert not Path("spoilt").exists()
