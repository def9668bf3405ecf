"""S+T, the baseline: learn from the labelled images of both domains, and nothing else."""

import torch
import torch.nn.functional as F

from pacflow.methods.objective import Batch, Objective, Stream, Terms, labelled, labelled_streams


class SourceAndTarget(Objective):
    def streams(self) -> dict[str, Stream]:
        return labelled_streams(self.settings.train.batch_size, "weak")

    def losses(self, batch: Batch) -> Terms:
        drawn = labelled(batch).values()
        logits = self.logits(torch.cat([stream.views[0] for stream in drawn]))
        parts = zip(drawn, logits.split([len(stream.labels) for stream in drawn]), strict=True)
        # The mean over both streams, whatever share of each this GPU holds.
        losses = [stream.total * F.cross_entropy(part, stream.labels) for stream, part in parts]
        yield "loss_labeled", torch.stack(losses).sum() / sum(stream.total for stream in drawn)
