"""Any method with consistency, or rotation prediction, added to its first update."""

from collections.abc import Sequence

from torch import nn

from pacflow.methods.consistency import Consistency
from pacflow.methods.objective import Batch, Objective, Phase, Stream, Sweep, Terms
from pacflow.methods.rotation import Rotation
from pacflow.standalone.classifier import Head


class WithAuxiliaries(Objective):
    def __init__(self, method: Objective) -> None:
        features, settings = method.features, method.settings
        super().__init__(features, method.head, settings)
        self.method, self.extras = method.as_part(), dict[str, Objective]()
        if "consistency" in settings.auxiliary:
            self.extras["consistency"] = Consistency(features, self.head, settings).as_part()
        if "rotation" in settings.auxiliary:
            self.turn_head = Head(self.width, 0, 4, self.head.temperature)
            self.extras["rotation"] = Rotation(features, self.turn_head, settings).as_part()
        self.extra_modules = nn.ModuleDict(self.extras)

    def streams(self) -> dict[str, Stream]:
        added = {
            f"{extra}/{name}": stream
            for extra, objective in self.extras.items()
            for name, stream in objective.streams().items()
            if extra == "rotation" or name == "unlabeled"  # the method itself learns from the labels
        }
        return self.method.streams() | added

    def phases(self) -> Sequence[Phase]:
        return [self.losses, *self.method.phases()[1:]]

    def scheduled_step(self, step: int) -> int:
        return self.method.scheduled_step(step)

    def before_step(self, step: int, sweep: Sweep) -> bool:
        changes = [part.before_step(step, sweep) for part in (self.method, *self.extras.values())]
        return any(changes)

    def losses(self, batch: Batch) -> Terms:
        yield from self.method.phases()[0](batch)
        for extra, objective in self.extras.items():
            own = {name.partition("/")[2]: drawn for name, drawn in batch.items() if name.startswith(f"{extra}/")}
            for name, value in objective.losses(own):
                yield name if extra == "consistency" else f"{extra}_{name}", value
