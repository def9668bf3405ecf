"""ENT (Grandvalet and Bengio, 2004) and MME (Saito et al., 2019): the entropy of unlabelled images' predictions."""

from typing import ClassVar

from pydantic import Field

from pacflow.config.method_settings import MethodSettings
from pacflow.methods.objective import Batch, Terms
from pacflow.methods.source_and_target import TwoUpdates
from pacflow.methods.terms import entropy, reverse


class EntropySettings(MethodSettings):
    key = "entropy"

    weight: float = Field(0.1, ge=0, description="Of the entropy term of ENT, MME and BiAT.")


class Ent(TwoUpdates):
    name = "ent"
    sections = (EntropySettings,)

    def adapt(self, batch: Batch) -> Terms:
        logits = self.logits(batch["unlabeled"].views[0])
        yield "loss_entropy", self.settings.section(EntropySettings).weight * entropy(logits).mean()


class Mme(TwoUpdates):
    """The head raises the entropy, which draws its prototypes to the target. The features lower it."""

    name = "mme"
    sections: ClassVar[tuple[type[MethodSettings], ...]] = (EntropySettings,)

    def adapt(self, batch: Batch) -> Terms:
        logits = self.head(reverse(self.features(batch["unlabeled"].views[0])))
        yield "loss_entropy", -self.settings.section(EntropySettings).weight * entropy(logits).mean()
