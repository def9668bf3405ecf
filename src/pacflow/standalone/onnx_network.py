"""A user's ONNX file as a network that can be run but not trained."""

import numpy as np
import torch
from torch import Tensor, nn


class OnnxNetwork(nn.Module):
    def __init__(self, graph: Tensor, gives_probabilities: Tensor) -> None:
        """`graph` holds the file's bytes, so that it is stored as weights are."""
        import onnxruntime

        super().__init__()
        self.register_buffer("graph", graph)
        self.register_buffer("gives_probabilities", gives_probabilities)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 4
        self._session = onnxruntime.InferenceSession(graph.numpy().tobytes(), options, ["CPUExecutionProvider"])
        (self.input,) = self._session.get_inputs()
        self.has_channels_last = self.input.shape[1] not in (1, 3) and self.input.shape[3] in (1, 3)

    def forward(self, images: Tensor) -> Tensor:
        """[B, C, H, W], normalised -> logits [B, K]."""
        ordered = images.permute(0, 2, 3, 1) if self.has_channels_last else images
        pixels = ordered.cpu().numpy().astype(np.float16 if "float16" in self.input.type else np.float32, order="C")
        size = self.input.shape[0] if isinstance(self.input.shape[0], int) else len(pixels)  # many graphs fix it
        batches = np.resize(pixels, (-(-len(pixels) // size), size, *pixels.shape[1:]))
        outputs = np.concatenate([self._session.run(None, {self.input.name: batch})[0] for batch in batches])
        found = torch.from_numpy(outputs[: len(pixels)]).flatten(start_dim=1).float().to(images.device)
        return found.clamp(min=1e-30).log() if self.gives_probabilities else found
