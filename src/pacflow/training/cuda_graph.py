"""A training step as a CUDA graph, captured once and replayed. Launching its thousands of small kernels from Python
takes longer than a fast GPU needs to run them."""

import logging
from collections.abc import Callable

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from pacflow.methods.objective import Batch

Update = Callable[[Batch], dict[str, Tensor]]
Recording = Callable[[], dict[str, Tensor]]
Record = Callable[[Update, Batch], Recording]
"""Records, without running it, what an update does to this batch's tensors."""

_WARM_UP = 3  # plain steps first, in which cuDNN chooses its kernels and the optimiser makes its state


class GraphedUpdate:
    def __init__(self, update: Update, record: Record | None) -> None:
        self.update, self.record = update, record
        self.forget()

    def forget(self) -> None:
        self.recording: Recording | None = None
        self._slots: Batch = {}
        self._plain_steps = 0

    def __call__(self, batch: Batch) -> dict[str, Tensor]:
        if self.record and self.recording is None and self._plain_steps >= _WARM_UP:
            self._slots = tree_map_only(Tensor, Tensor.clone, batch)
            try:
                self.recording = self.record(self.update, self._slots)
            except RuntimeError:  # some networks consult the host in mid-pass
                logging.getLogger(__name__).warning("The step cannot be recorded, so it runs plainly.", exc_info=True)
                self.record = None
        if self.recording is None:
            self._plain_steps += 1
            return self.update(batch)
        for slot, value in zip(tree_leaves(self._slots), tree_leaves(batch), strict=True):
            if isinstance(slot, Tensor):
                slot.copy_(value)
        return {name: value.clone() for name, value in self.recording().items()}


def record_cuda_graph(update: Update, slots: Batch) -> Recording:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):
        logged = update(slots)

    def replay() -> dict[str, Tensor]:
        graph.replay()
        return logged

    return replay
