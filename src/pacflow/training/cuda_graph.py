"""A training step as a CUDA graph, captured once and replayed. Launching its thousands of small kernels from Python
takes longer than a fast GPU needs to run them."""

from collections.abc import Callable
from contextlib import suppress
from textwrap import shorten

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from pacflow.methods.objective import Batch

Update = Callable[[Batch], dict[str, Tensor]]
Recording = Callable[[], dict[str, Tensor]]
Record = Callable[[Update, Batch], Recording]
"""Records, without running it, what an update does to this batch's tensors."""
Check = Callable[[Recording | None, Batch], bool]

_WARM_UP = 3  # plain steps first, in which cuDNN chooses its kernels and the optimiser makes its state


class GraphedUpdate:
    def __init__(self, update: Update, record: Record | None, check: Check | None = None) -> None:
        self.update, self.record, self._check = update, record, check
        self.refusal = ""  # why it has stopped recording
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
            except RuntimeError as error:  # some networks consult the host in mid-pass
                self._give_up(f"The step cannot be recorded as a CUDA graph ({shorten(str(error), 150)})")
            check, self._check = self._check, None  # once is enough
            if check and not check(self.recording, batch):
                self._give_up(self.refusal or "The step that was recorded as a CUDA graph strays from the plain one")
        if self.recording is None:
            self._plain_steps += 1
            return self.update(batch)
        for slot, value in zip(tree_leaves(self._slots), tree_leaves(batch), strict=True):
            if isinstance(slot, Tensor):
                slot.copy_(value)
        return {name: value.clone() for name, value in self.recording().items()}

    def _give_up(self, reason: str) -> None:
        self.record, self.recording, self.refusal = None, None, reason


def record_cuda_graph(update: Update, slots: Batch) -> Recording:
    graph = torch.cuda.CUDAGraph()
    try:
        # The outer context is for a failed capture, which leaves its own stream current.
        with torch.cuda.stream(torch.cuda.current_stream()), torch.cuda.graph(graph, capture_error_mode="thread_local"):
            logged = update(slots)
    except RuntimeError:
        # The random generator refuses to draw until some capture has ended properly.
        with suppress(RuntimeError), torch.cuda.graph(torch.cuda.CUDAGraph(), capture_error_mode="thread_local"):
            pass
        raise

    def replay() -> dict[str, Tensor]:
        graph.replay()
        return logged

    return replay
