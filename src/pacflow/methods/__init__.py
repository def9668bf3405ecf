"""One small file per method and per pretext task, and their names."""

from pacflow.methods.consistency import Consistency
from pacflow.methods.objective import Objective
from pacflow.methods.rotation import Rotation
from pacflow.methods.source_and_target import SourceAndTarget

METHODS: dict[str, type[Objective]] = {"s+t": SourceAndTarget, "cr": Consistency, "pac": Consistency}
PRETEXTS = {"rotation": Rotation}
