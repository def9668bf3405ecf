"""One small file per method and per pretext task, and their names."""

from torch import nn

from pacflow.config.settings import Settings
from pacflow.methods.adamatch import AdaMatch
from pacflow.methods.adr import Adr
from pacflow.methods.ape import Ape
from pacflow.methods.auxiliary import WithAuxiliaries
from pacflow.methods.biat import Biat
from pacflow.methods.cdac import Cdac
from pacflow.methods.cdan import Cdan
from pacflow.methods.consistency import Consistency
from pacflow.methods.dann import Dann
from pacflow.methods.entropy import Ent, Mme
from pacflow.methods.moco import Moco
from pacflow.methods.objective import Objective
from pacflow.methods.rotation import Rotation
from pacflow.methods.simsiam import SimSiam
from pacflow.methods.sla import Sla
from pacflow.methods.source_and_target import SourceAndTarget
from pacflow.methods.vat import Vat
from pacflow.standalone.classifier import Head

METHODS: dict[str, type[Objective]] = {
    "s+t": SourceAndTarget,
    "ent": Ent,
    "mme": Mme,
    "dann": Dann,
    "cdan": Cdan,
    "adr": Adr,
    "ape": Ape,
    "cdac": Cdac,
    "biat": Biat,
    "cr": Consistency,
    "pac": Consistency,
    "adamatch": AdaMatch,
    "sla": Sla,
}
PRETEXTS: dict[str, type[Objective]] = {"rotation": Rotation, "moco": Moco, "simsiam": SimSiam}


def build_method(features: nn.Module, head: Head, settings: Settings) -> Objective:
    method = METHODS[settings.method]
    objective = (Vat if method is Consistency and settings.uses_vat else method)(features, head, settings)
    return WithAuxiliaries(objective) if settings.auxiliary else objective
