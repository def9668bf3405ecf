from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import save_file

from pacflow.standalone.acceleration import for_prediction
from pacflow.standalone.backbone import Backbone, build_architecture
from pacflow.standalone.spec import BackboneSpec


@pytest.mark.parametrize(("bf16", "instructions"), [(False, "AVX2"), (False, "AVX512"), (True, "AVX512")])
@pytest.mark.parametrize(
    "architecture",
    # BEiT reads its layers' weights, and ConvNeXt's linear layers get four dimensions.
    ["vit_small_patch14_dinov2", "beit_base_patch16_224", "convnext_atto", "resnet18_3stage", "convnet"],
)
def test_a_network_set_up_for_prediction_gives_the_plain_features(
    architecture, bf16, instructions, tmp_path, monkeypatch
):
    monkeypatch.setattr("torch.backends.cpu.get_cpu_capability", lambda: instructions)
    torch.manual_seed(0)
    state = build_architecture(architecture, 32).state_dict()
    # Or the blocks, which start scaled to nearly nothing, could be wrong unnoticed.
    state = {name: torch.ones_like(value) if "gamma" in name else value.contiguous() for name, value in state.items()}
    save_file(state, weights := tmp_path / "weights")
    spec = BackboneSpec(architecture, "", 32, 32, [0.5] * 3, [0.25] * 3, 0)
    images = torch.randint(256, (3, 3, 32, 32), dtype=torch.uint8)
    with torch.inference_mode():
        plain = Backbone(spec, weights).eval()(images)
        found = for_prediction(Backbone(replace(spec, bf16=bf16), weights), torch.device("cpu"))(images)
    assert found.dtype == torch.float32
    assert F.cosine_similarity(found, plain).min() > 0.999
    assert (found - plain).norm() / plain.norm() < (0.04 if bf16 else 1e-5)
