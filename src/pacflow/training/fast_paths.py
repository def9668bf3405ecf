"""Checking half precision and a recorded step against the plain way of doing the same step."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import Tensor, nn

# Loose, since they are there to catch a broken kernel or driver, and rounding flips some pseudo-labels.
_LEAST_COSINE, _MOST_RATIO = 0.8, 2.0
_NOTHING = 1e-12


class Likeness(NamedTuple):
    """Of two gradients, or of two changes to the weights."""

    cosine: float  # in the head. Deep in a network rounding alone can turn a gradient a long way.
    ratio: float  # of their whole lengths

    @property
    def agrees(self) -> bool:
        return self.cosine >= _LEAST_COSINE and 1 / _MOST_RATIO <= self.ratio <= _MOST_RATIO


def likeness(these: dict[str, Tensor], those: dict[str, Tensor]) -> Likeness:
    """Both are by the names of an objective's weights."""
    names = [name for name in those if not name.startswith("features.")] or list(those)
    ours, theirs = (torch.cat([each[name].flatten() for name in names]).double() for each in (these, those))
    lengths = [torch.stack([value.double().norm() for value in each.values()]).norm() for each in (these, those)]
    cosine = (ours @ theirs + _NOTHING) / (ours.norm() * theirs.norm() + _NOTHING)
    return Likeness(float(cosine), float((lengths[0] + _NOTHING) / (lengths[1] + _NOTHING)))


@contextmanager
def undone(module: nn.Module, optimizer: torch.optim.Optimizer, device: torch.device) -> Iterator[None]:
    """Puts back, in place, all that a step changes."""
    slots = [value for state in optimizer.state.values() for value in state.values() if isinstance(value, Tensor)]
    saved = [(tensor, tensor.detach().clone()) for tensor in (*module.parameters(), *module.buffers(), *slots)]
    try:
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            yield
    finally:
        with torch.no_grad():
            for tensor, before in saved:
                tensor.copy_(before)


def change_by(step: Callable[[], object], module: nn.Module) -> dict[str, Tensor]:
    before = {name: value.detach().clone() for name, value in module.named_parameters() if value.requires_grad}
    step()
    return {name: module.get_parameter(name).detach() - value for name, value in before.items()}


@contextmanager
def without_dropout(module: nn.Module) -> Iterator[None]:
    """Its masks can differ between precisions."""
    parts = [part for part in module.modules() if isinstance(part, nn.Dropout) and part.training]
    for part in parts:
        part.eval()
    try:
        yield
    finally:
        for part in parts:
            part.train()
