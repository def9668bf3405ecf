"""What the pretext tasks share."""

import torch
from torch import Tensor

from pacflow.data.views import View
from pacflow.methods.objective import Batch, Objective, Stream


class Pretext(Objective):
    """Its head has four outputs, and is thrown away."""

    is_pretext = True
    views: tuple[View, ...]

    def streams(self) -> dict[str, Stream]:
        size = self.settings.pretrain.batch_size
        target = {"target": Stream(("labeled", "unlabeled"), size, self.views)}
        if self.settings.pretrain.domains == "target":
            return target
        return {"source": Stream(("source",), size, self.views), **target}


def both_domains(batch: Batch, view: int) -> Tensor:
    return torch.cat([drawn.views[view] for drawn in batch.values()])
