"""What a method or a pretext task tells the training loop."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from torch import Tensor, nn

from pacflow.config.declarations import Declaration
from pacflow.config.settings import Settings
from pacflow.data.snapshot import Role
from pacflow.data.views import View
from pacflow.standalone.classifier import Head


@dataclass(frozen=True)
class Stream:
    """Each step draws `size` images of these roles, and shows each in these views."""

    roles: tuple[Role, ...]
    size: int
    views: tuple[View, ...]


class StreamBatch(NamedTuple):
    views: list[Tensor]
    labels: Tensor  # -1 where there is none
    rows: Tensor  # each image's position among those of the stream's roles
    total: int  # images that all GPUs together drew


Batch = dict[str, StreamBatch]
"""By the stream's name. A stream whose roles have no images is absent."""

Terms = Iterator[tuple[str, Tensor]]
"""Named scalars. The loop logs them all, and backpropagates each one that has a gradient as soon as it is yielded,
so that only one pass's activations are in memory at a time."""

Phase = Callable[[Batch], Terms]
"""Each phase ends in an update of the weights that it gave gradients to."""

Sweep = Callable[[Role], tuple[Tensor, Tensor]]
"""The current features and the labels of all of a role's images, in the plain view and without gradients."""


class Objective(nn.Module, Declaration):
    """Modules and buffers of a subclass are trained, moved and checkpointed with it.

    On a GPU the phases are recorded once and replayed. They must not read a tensor's value in Python, and whatever
    varies from step to step belongs in a buffer that `before_step` changes in place.
    """

    unscheduled: tuple[str, ...] = ()  # beginnings of the names of weights whose learning rate never decays

    def __init__(self, features: nn.Module, head: Head, settings: Settings) -> None:
        super().__init__()
        self.features, self.head, self.settings = features, head, settings
        self.width, self.class_count = head.width, head.output.out_features
        self.setup()

    def setup(self) -> None:
        """Where a subclass makes its own modules and buffers."""

    def as_part(self) -> Self:
        """For use inside another objective, which then alone owns, and checkpoints, the features and the head."""
        for name in "features", "head":
            vars(self)[name] = self._modules.pop(name)
        return self

    def logits(self, inputs: Tensor) -> Tensor:
        return self.head(self.features(inputs))

    def streams(self) -> dict[str, Stream]:
        raise NotImplementedError

    def losses(self, batch: Batch) -> Terms:
        raise NotImplementedError

    def phases(self) -> Sequence[Phase]:
        return [self.losses]

    def before_step(self, step: int, sweep: Sweep) -> bool:
        """For schedules, and work over whole data sets. Returns whether the phases must be recorded anew."""
        return False

    def scheduled_step(self, step: int) -> int:
        """How far along the learning-rate schedule this step is."""
        return step


def labeled_streams(size: int, view: View) -> dict[str, Stream]:
    return {"source": Stream(("source",), size, (view,)), "labeled": Stream(("labeled",), size, (view,))}


def with_labels(batch: Batch) -> dict[str, StreamBatch]:
    return {name: batch[name] for name in ("source", "labeled") if name in batch}
