"""How many of the audit's top suspects are wrong labels, when a tenth of the labels are swapped at random.

    audit.py MODEL FOLDER [FOLDER ...]

Each FOLDER holds class folders. If cleanlab is installed, it ranks the same labels, by a logistic regression's
out-of-fold probabilities on the same features.
"""

import argparse
from importlib.util import find_spec

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import normalize

from pacflow.api.files import labeled_images
from pacflow.evaluation.audit import class_scores, suspicion
from pacflow.models.prediction import look_at, stacked
from pacflow.progress import silent
from pacflow.registry.lookup import find_model
from pacflow.store.home import open_store


def by_cleanlab(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    from cleanlab.rank import get_label_quality_scores

    probe, points = LogisticRegression(alpha=0.1, max_iter=200), normalize(features - features.mean(axis=0))
    return -get_label_quality_scores(labels, cross_val_predict(probe, points, labels, cv=5, method="predict_proba"))


def by_pacflow(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return suspicion(class_scores(features, labels, labels.max() + 1), labels)[0]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("folders", nargs="+")
    args = parser.parse_args()
    model = find_model(args.model)
    for folder in args.folders:
        listed = labeled_images([folder], "FOLDER", "target", [], []).images
        seen = [each for some in look_at(open_store(), model, listed, silent) for each in some]
        features, (names, truth) = (
            stacked(seen, model.spec.backbone.width).numpy(),
            np.unique([e.file.label for e in seen], return_inverse=True),
        )
        for rank in [by_pacflow, by_cleanlab][: 2 if find_spec("cleanlab") else 1]:
            shares = []
            for draws in map(np.random.default_rng, range(3)):
                swapped, labels = draws.permutation(len(truth))[: len(truth) // 10], truth.copy()
                labels[swapped] = (truth[swapped] + draws.integers(1, len(names), len(swapped))) % len(names)
                shares.append(np.isin(np.argsort(-rank(features, labels))[: len(swapped)], swapped).mean())
            print(f"{folder}: {rank.__name__} {np.mean(shares):.1%}", flush=True)
