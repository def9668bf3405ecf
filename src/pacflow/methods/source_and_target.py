"""S+T, the baseline: learn from the labelled images of both domains, and nothing else."""

import torch
import torch.nn.functional as F

from pacflow.methods.objective import Batch, Objective, Stream, Terms, labelled, labelled_streams


class SourceAndTarget(Objective):
    def streams(self) -> dict[str, Stream]:
        return labelled_streams(self.settings.train.batch_size, "weak")

    def losses(self, batch: Batch, step: int) -> Terms:
        drawn = labelled(batch).values()
        logits = self.logits(torch.cat([stream.views[0] for stream in drawn]))
        yield "loss_labeled", F.cross_entropy(logits, torch.cat([stream.labels for stream in drawn]))
