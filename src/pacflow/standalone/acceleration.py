"""A network set up to predict as fast as the processor at hand allows. Its features stay the same but for rounding."""

import torch
from torch import Tensor, nn

from .backbone import Backbone


class OneDnnLinear(nn.Linear):
    """PyTorch multiplies float32 matrices with MKL, which leaves AVX-512 unused on AMD's processors."""

    def forward(self, inputs: Tensor) -> Tensor:
        rows = inputs.reshape(1, -1, 1, self.in_features).permute(0, 3, 1, 2)  # as the pixels of one image
        outputs = torch.mkldnn_convolution(rows, self.weight[:, :, None, None], self.bias, (0, 0), (1, 1), (1, 1), 1)
        return outputs.permute(0, 2, 3, 1).reshape(*inputs.shape[:-1], self.out_features)


def for_prediction(backbone: Backbone, device: torch.device) -> Backbone:
    """Changes the backbone, which should then be neither trained nor saved."""
    backbone.to(device, memory_format=torch.channels_last).eval().requires_grad_(False)  # type: ignore[call-overload]
    if device.type != "cpu":
        return backbone
    # With AVX2 alone, MKL is as fast on batches, and faster on one image.
    prefers_onednn = torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.backends.mkldnn.is_available()
    for module in backbone.modules():
        if backbone.bf16:
            if type(module) in (nn.Linear, nn.Conv2d):
                module.bfloat16()  # or autocast would convert the weights for every batch
            if hasattr(module, "fused_attn") and not torch.cpu._is_amx_tile_supported():
                module.fused_attn = False  # type: ignore[assignment]  # that kernel needs AMX to gain from bfloat16
        elif prefers_onednn and type(module) is nn.Linear:
            module.__class__ = OneDnnLinear
    return backbone
