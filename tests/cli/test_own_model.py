"""A user's model comes in, predicts what it did, and goes out again."""

import argparse
import json
from pathlib import Path

import mlflow.pytorch
import numpy as np
import onnxruntime
import pytest
import timm
import torch
import torchvision
from in_process import call, call_json
from PIL import Image
from safetensors.torch import load_file, save_file
from samples import CLASSES, inputs, options, save, shape
from torchvision import transforms
from trained import QUICK, rows

from pacflow.errors import UserError
from pacflow.registry.following import ChampionModel

NAMES = ["triangle", "letter_tee", "letter_ell"]  # the user's order, which is not the alphabet's
CONFIG = {
    "input_size": [3, 40, 40],
    "interpolation": "bicubic",
    "mean": [0.5, 0.4, 0.3],
    "std": [0.2] * 3,
    "crop_pct": 0.9,
}
RESIZE = transforms.Resize(44, transforms.InterpolationMode.BICUBIC)
PREPARE = transforms.Compose(
    [RESIZE, transforms.CenterCrop(40), transforms.ToTensor(), transforms.Normalize(CONFIG["mean"], CONFIG["std"])]
)


@pytest.fixture
def pictures(home):
    torch.manual_seed(0)
    Path("labels.txt").write_text("\ufeff" + "\r\n".join(NAMES) + "\r\n\r\n")
    Path("config.json").write_text(json.dumps(CONFIG))
    sizes = [(301, 200), (90, 147), (32, 32)]
    return [
        save(shape(name, 0, True).resize(size), Path(f"new/{name}.{kind}"))
        for name, size in zip(CLASSES, sizes, strict=True)
        for kind in ("jpg", "png")
    ]


def settled(network, pictures):
    """With BatchNorm's statistics, or random weights would give every image the same answer."""
    batch = torch.stack([PREPARE(Image.open(path)) for path in pictures])
    with torch.no_grad():
        for _ in range(40):
            network.train()(batch)
        return network.eval()(batch).softmax(dim=1)


def bring(file, *more, backbone="resnet18"):
    return call(
        "import",
        file,
        "--name=mine",
        f"--backbone={backbone}",
        "--classes=labels.txt",
        "--preprocessing=config.json",
        *more,
    )


def assert_predicts(expected):
    found = rows(call("predict", "mine", "new"))
    assert [row["label"] for row in found] == [NAMES[k] for k in expected.argmax(dim=1)]
    assert [float(row["confidence"]) for row in found] == pytest.approx(expected.amax(dim=1).tolist(), abs=1e-3)
    assert expected.std(dim=0).max() > 0.005


def with_dropout():
    network = torchvision.models.resnet18()
    network.fc = torch.nn.Sequential(torch.nn.Dropout(), torch.nn.Linear(512, 3))
    return network


@pytest.mark.parametrize(
    ("backbone", "build", "wrap"),
    [
        ("resnet18", with_dropout, lambda state: {f"module.{key}": value for key, value in state.items()}),
        (
            "mobilenet_v3_small",
            lambda: torchvision.models.mobilenet_v3_small(num_classes=3),
            lambda state: {
                "epoch": 3,
                "state_dict": {"loss.weight": torch.ones(3)} | {f"model.{k}": v for k, v in state.items()},
            },
        ),
        (
            "mobilenetv3_small_050",
            lambda: timm.create_model("mobilenetv3_small_050", num_classes=3),
            lambda state: state,
        ),
    ],
)
def test_the_round_trip_changes_nothing(pictures, backbone, build, wrap):
    network = build()
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 0.3
        if isinstance(module, torch.nn.Linear):
            torch.nn.init.kaiming_normal_(module.weight)
    expected = settled(network, pictures)
    torch.save(wrap(network.state_dict()), "mine.pt")
    assert "models:/mine/1 is the champion" in bring("mine.pt", backbone=backbone)
    assert_predicts(expected)
    served = ChampionModel("mine").loaded.model.predict({"image": [path.read_bytes() for path in pictures]})
    assert np.allclose([[row[name] for name in NAMES] for row in served["probabilities"]], expected, atol=1e-3)
    call("export", "mine", "--output=out", "--format=torch")
    (again := build()).load_state_dict(load_file("out/state_dict.safetensors"), strict=True)
    assert all(map(torch.equal, again.state_dict().values(), network.state_dict().values()))


def test_a_timm_folder_brings_its_own_classes_and_preprocessing_and_exports_as_onnx(pictures):
    expected = settled(network := timm.create_model("resnet10t", num_classes=3), pictures)
    network.pretrained_cfg = network.pretrained_cfg | CONFIG
    timm.models._hub.save_for_hf(network, "saved", {"label_names": NAMES}, safe_serialization=True)
    assert "From saved: shorter side to 44 px (bicubic)" in call("import", "saved", "--name=mine")
    assert_predicts(expected)
    call("export", "mine", "--output=out", "--format=onnx")
    assert json.loads(Path("out/preprocessing.json").read_text())["resize"] == {"shorter_side": 44, "filter": "bicubic"}
    batch = np.array([transforms.CenterCrop(40)(RESIZE(Image.open(path))) for path in pictures], "float32")
    (found,) = onnxruntime.InferenceSession("out/model.onnx").run(None, {"images": batch.transpose(0, 3, 1, 2)})
    assert np.allclose(found, expected, atol=1e-3)


def test_code_is_unpickled_only_when_it_is_trusted(pictures):
    expected = settled(network := torchvision.models.resnet18(num_classes=3), pictures)
    torch.save({"state_dict": network.state_dict(), "hyper_parameters": argparse.Namespace()}, "mine.ckpt")
    mlflow.pytorch.save_model(network, "logged", pip_requirements=[], serialization_format="pickle")
    for file in "mine.ckpt", "logged":
        with pytest.raises(UserError, match="add --trust"):
            bring(file)
        assert "models:/mine/1" in bring(file, "--trust")
    assert_predicts(expected)


def test_each_mistake_gets_one_message_and_makes_no_home(pictures, home):
    state = torchvision.models.resnet18(num_classes=3).state_dict()
    save_file(state, "mine.safetensors"), torch.save(state, "mine.pt")
    for whole in Path("mine.safetensors"), Path("mine.pt"):
        Path(f"cut{whole.suffix}").write_bytes(whole.read_bytes()[:100_000])
        with pytest.raises(UserError, match="may be cut short"):
            bring(f"cut{whole.suffix}")
    for backbone, message in ("resnet34", "is no resnet34: it has no layer1.2"), ("resent18", "Did you mean resnet18"):
        with pytest.raises(UserError, match=message):
            bring("mine.pt", backbone=backbone)
    save_file(torchvision.models.resnet34(num_classes=3).state_dict(), "deeper.safetensors")
    with pytest.raises(UserError, match="is no resnet18: it also has layer1"):
        bring("deeper.safetensors")
    Path("labels.txt").write_text("cat\ndog\n")
    with pytest.raises(UserError, match="tells 3 classes apart, but the list of classes has 2"):
        bring("mine.pt")
    assert not home.exists()


def test_a_run_on_its_name_is_set_against_it(pictures, task):
    torch.save(torchvision.models.resnet18(num_classes=3).state_dict(), "mine.pt")
    bring("mine.pt")
    found = call_json("run", "--name=mine", *options(QUICK | inputs(task, "test")))
    assert "On the same 24 images, today's model (version 1) is right on" in found["verdict"]
    assert [row["method"] for row in rows(call("compare", "mine", "--csv=-"))] == ["imported", "s+t"]
    assert call("list").startswith("mine: champion")
    call("gc", "--yes")
    assert len(rows(call("predict", "models:/mine/1", "new"))) == 6


class AsKerasWouldHaveIt(torch.nn.Sequential):
    def forward(self, images):
        return super().forward(images.permute(0, 3, 1, 2)).softmax(dim=1)


@pytest.mark.parametrize("wrap", [torch.nn.Sequential, AsKerasWouldHaveIt])
def test_an_onnx_file_predicts_what_it_did(pictures, wrap):
    expected = settled(network := timm.create_model("test_resnet", num_classes=3), pictures)
    example = torch.zeros(4, 40, 40, 3) if wrap is AsKerasWouldHaveIt else torch.zeros(1, 3, 40, 40)
    torch.onnx.export(wrap(network).eval(), (example,), "mine.onnx", verbose=False)
    bring("mine.onnx")
    Path("mine.onnx.data").unlink()
    assert_predicts(expected)
    served = ChampionModel("mine").loaded.model.predict({"image": [path.read_bytes() for path in pictures]})
    assert np.allclose(served["confidence"], expected.amax(dim=1), atol=1e-3)
    Path("cut.onnx").write_bytes(Path("mine.onnx").read_bytes()[:500])
    with pytest.raises(UserError, match="may be cut short"):
        bring("cut.onnx")


@pytest.mark.parametrize("family", ["vit", "resnet"])
def test_a_transformers_folder_brings_its_own_classes_and_preprocessing(pictures, family):
    transformers = pytest.importorskip("transformers", minversion="5")

    sizes = {
        "vit": {"image_size": 40, "patch_size": 8, "hidden_size": 24, "num_hidden_layers": 1, "initializer_range": 0.3},
        "resnet": {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 1]},
    }
    config = transformers.AutoConfig.for_model(family, **sizes[family], id2label=dict(enumerate(NAMES)))
    network = transformers.AutoModelForImageClassification.from_config(config).eval()
    torch.nn.init.normal_(list(network.parameters())[-2], std={"vit": 0.2, "resnet": 1}[family])  # sure, not certain
    processor = {
        "vit": transformers.ViTImageProcessor(size={"height": 40, "width": 40}),
        "resnet": transformers.ConvNextImageProcessor(size={"shortest_edge": 40}),
    }[family]
    network.save_pretrained("saved"), processor.save_pretrained("saved")
    call("import", "saved", "--name=mine")
    with torch.no_grad():
        assert_predicts(
            network(**processor(list(map(Image.open, pictures)), return_tensors="pt")).logits.softmax(dim=1)
        )
    call("export", "mine", "--output=out", "--format=torch")
    network.load_state_dict(load_file("out/state_dict.safetensors"), strict=True)
    network.config.id2label = dict(enumerate(["crane", "dog", "crane"]))
    network.save_pretrained("twice")
    assert call_json("import", "twice", "--name=twice")["classes"] == ["crane (0)", "dog", "crane (2)"]
    network.base_model.save_pretrained("headless")
    with pytest.raises(UserError, match="is no whole classifier"):
        call("import", "headless", "--name=mine")
