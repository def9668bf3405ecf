"""S+T, the baseline: learn from the labelled images of both domains, and nothing else."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from pacflow.data.views import View
from pacflow.methods.objective import Batch, Objective, Phase, Stream, Terms, labeled_streams, with_labels


def labeled_inputs(batch: Batch) -> Tensor:
    """Source images, then labelled target ones, for one pass."""
    return torch.cat([drawn.views[0] for drawn in with_labels(batch).values()])


def labeled_loss(logits: Tensor, batch: Batch) -> Tensor:
    """The mean over both streams, whatever share of each this GPU holds."""
    drawn = with_labels(batch).values()
    parts = zip(drawn, logits.split([len(stream.labels) for stream in drawn]), strict=True)
    losses = [stream.total * F.cross_entropy(part, stream.labels) for stream, part in parts]
    return torch.stack(losses).sum() / sum(stream.total for stream in drawn)


class SourceAndTarget(Objective):
    name = "s+t"

    def streams(self) -> dict[str, Stream]:
        return labeled_streams(self.settings.train.batch_size, "weak")

    def losses(self, batch: Batch) -> Terms:
        yield "loss_labeled", labeled_loss(self.logits(labeled_inputs(batch)), batch)


class WithUnlabeled(SourceAndTarget):
    """S+T's batches, and twice as many unlabelled images."""

    unlabeled_views: tuple[View, ...] = ("weak",)

    def streams(self) -> dict[str, Stream]:
        unlabeled = Stream(("unlabeled",), 2 * self.settings.train.batch_size, self.unlabeled_views)
        return {**super().streams(), "unlabeled": unlabeled}


class TwoUpdates(WithUnlabeled):
    """One update on the labels, then another on the unlabelled images."""

    def phases(self) -> Sequence[Phase]:
        return [self.losses, self.adapt]

    def adapt(self, batch: Batch) -> Terms:
        raise NotImplementedError
