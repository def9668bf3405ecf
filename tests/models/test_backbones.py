from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
import torchvision
from safetensors.torch import load, save_file
from samples import fitting, inputs, settings_for

from pacflow.errors import RunError, UserError
from pacflow.methods.source_and_target import SourceAndTarget
from pacflow.models.export import export
from pacflow.models.features import FeatureCache
from pacflow.models.starting import architecture_of_file, starting_backbone, starting_key
from pacflow.models.stored import StoredModel
from pacflow.standalone.backbone import Backbone, build_architecture
from pacflow.standalone.classifier import Head
from pacflow.store import layout
from pacflow.training.loop import Callbacks
from pacflow.training.optimization import build_optimizer


def start(store, backbone, weights, size=64):
    values = {"model.backbone": backbone, "model.weights": str(weights), "model.image_size": size}
    settings = settings_for({"data.source": "s", "data.target": "t", **values})
    return starting_backbone(store, settings, starting_key(store.files, settings))


@pytest.mark.parametrize(
    ("name", "width", "fast_layers", "dropouts"),
    [("alexnet", 4096, 2, 2), ("vgg16", 4096, 2, 2), ("resnet34", 512, 0, 0)],
)
def test_the_papers_backbones_and_their_rates(name, width, fast_layers, dropouts):
    settings = settings_for({"data.source": "s", "data.target": "t"})
    with torch.device("meta"):
        features = torch.nn.ModuleDict({"network": build_architecture(name, 224)})
        assert features["network"](torch.zeros(2, 3, 224, 224)).shape == (2, width)
        objective = SourceAndTarget(torch.nn.Sequential(features), Head(width, 0, 3, 0.05), settings)
    assert len(build_optimizer(objective, settings.train).param_groups[1]["params"]) == 2 * fast_layers + 1
    assert sum(isinstance(layer, torch.nn.Dropout) and layer.p == 0.5 for layer in features.modules()) == dropouts


@pytest.mark.parametrize("name", ["resnet18", "alexnet"])
def test_a_local_torchvision_file_loads(store, tmp_path, name):
    state = torchvision.models.get_model(name).state_dict()
    torch.save(state, tmp_path / f"{name}-1234.pth")
    assert architecture_of_file(f"{name}-1234.pth") == name
    stored = load(layout.backbone(store, start(store, name, tmp_path / f"{name}-1234.pth").weights_key).read())
    assert len(stored) == len(state) - 2
    assert all(torch.equal(value, state[key]) for key, value in stored.items())


def test_a_local_transformer_loads_at_another_size_with_its_own_number_of_classes(store, tmp_path):
    state = timm.create_model("test_vit", num_classes=7).state_dict()
    save_file(state, tmp_path / "mine.safetensors")
    stored = load(layout.backbone(store, start(store, "test_vit", tmp_path / "mine.safetensors").weights_key).read())
    assert torch.equal(stored["cls_token"], state["cls_token"])
    assert stored["pos_embed"].shape[1] == 17


def test_mistakes_with_weights_are_named(store, tmp_path):
    save_file({"other": torch.zeros(1)}, tmp_path / "other.safetensors")
    with pytest.raises(UserError, match=r"resnet18 cannot be built with the weights .*other\.safetensors"):
        start(store, "resnet18", tmp_path / "other.safetensors")
    with pytest.raises(UserError, match=r"gone\.pth does not exist"):
        start(store, "resnet18", tmp_path / "gone.pth")
    with pytest.raises(UserError, match=r"Unknown backbone resnet_34\. Did you mean resnet34"):
        start(store, "resnet_34", "random")
    with pytest.raises(UserError, match="--backbone NAME --weights"):
        architecture_of_file("mine.pth")
    with pytest.raises(RunError, match="--weights FILE"):  # the tests run with the hub turned off
        start(store, "test_resnet", "pretrained")


def test_features_are_computed_once_for_each_image_and_view(store, task):
    job = fitting(store, inputs(task))
    images = job.snapshot.images("unlabeled")

    def features(images, view):
        computed = [0]
        weights = layout.backbone(store, job.start.weights_key)
        cache = FeatureCache(store, job.start, weights, torch.device("cpu"), lambda _, done, __: computed.append(done))
        return cache.features(images, view), computed[-1]

    first, computed = features(images[:30], "plain")
    assert computed == 30
    second, computed = features(images[::-1], "plain")
    assert computed == len(images) - 30
    assert torch.equal(second.flip(0)[:30], first)
    strong, computed = features(images[:30], "strong")
    assert computed == 30
    assert not np.allclose(strong, first)


@pytest.mark.parametrize("name", ["test_vit", "vit_small_patch14_dinov2", "deit_tiny_distilled_patch16_224"])
def test_skipping_unread_tokens_changes_no_feature(name):
    ours, plain = build_architecture(name, 32).eval(), timm.create_model(name, num_classes=0, img_size=32).eval()
    for parameter in plain.parameters():  # DINOv2's blocks start out all but switched off
        parameter.data.normal_(std=0.1)
    ours.load_state_dict(plain.state_dict())
    images = torch.randn(2, 3, 32, 32)
    torch.testing.assert_close(ours(images), plain(images))


def test_a_transformer_gives_its_class_token_at_several_depths_and_exports_so(store, task, tmp_path):
    values = {"model.backbone": "vit_tiny_patch16_224", "model.weights": "random", "model.image_size": 32}
    job = fitting(store, inputs(task) | values | {"model.frozen": True, "model.layers": 3, "train.steps": 3})
    job.run(store / "model", Callbacks())
    model = StoredModel.open(store, store / "model")
    backbone = Backbone(replace(model.spec.backbone, bf16=False), model.backbone_file.fetch()).eval()
    images, seen = 255 * torch.rand(2, 3, 32, 32), []
    found = backbone(images)
    for block in backbone.network.blocks:
        block.register_forward_hook(lambda _, __, tokens: seen.append(backbone.network.norm(tokens[:, 0])))
    last = backbone.network(backbone.normalize(images))
    torch.testing.assert_close(found, torch.cat([last, seen[9], seen[7]], dim=1))
    assert (
        torch.cosine_similarity(Backbone(model.spec.backbone, model.backbone_file.fetch())(images), found).min() > 0.999
    )
    assert model.classifier().adapter(found).shape == (2, 192)
    export(model, tmp_path / "exported", format="onnx")  # which compares ONNX Runtime's answers with PyTorch's


def test_a_resnet_without_its_last_stage_takes_the_whole_networks_weights(store, tmp_path):
    state = torchvision.models.resnet18().state_dict()
    save_file(state, tmp_path / "mine.safetensors")
    spec = start(store, "resnet18_3stage", tmp_path / "mine.safetensors")
    stored = load(layout.backbone(store, spec.weights_key).read())
    assert (spec.width, {name.partition(".")[0] for name in state.keys() - stored.keys()}) == (256, {"layer4", "fc"})
    assert torch.equal(stored["layer3.1.conv2.weight"], state["layer3.1.conv2.weight"])
