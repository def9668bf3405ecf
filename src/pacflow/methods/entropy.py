"""ENT (Grandvalet and Bengio, 2004) and MME (Saito et al., 2019): the entropy of unlabelled images' predictions."""

from pacflow.methods.objective import Batch, Terms
from pacflow.methods.source_and_target import TwoUpdates
from pacflow.methods.terms import entropy, reverse


class Ent(TwoUpdates):
    def adapt(self, batch: Batch) -> Terms:
        yield "loss_entropy", self.settings.entropy.weight * entropy(self.logits(batch["unlabeled"].views[0])).mean()


class Mme(TwoUpdates):
    """The head raises the entropy, which draws its prototypes to the target. The features lower it."""

    def adapt(self, batch: Batch) -> Terms:
        logits = self.head(reverse(self.features(batch["unlabeled"].views[0])))
        yield "loss_entropy", -self.settings.entropy.weight * entropy(logits).mean()
