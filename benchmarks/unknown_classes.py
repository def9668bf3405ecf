"""Adaptation, and `predict --min-confidence`, when a fifth of the unlabelled images are of classes that have no label.

    unknown_classes.py SOURCE TARGET [SOURCE TARGET ...]

Some classes are taken out of the labelled data, and their target images make up that fifth. Everything is scored on
images that training never saw.
"""

import argparse
from dataclasses import replace

import numpy as np
from jobs import fitting
from library import adapt
from sklearn.metrics import roc_auc_score

from pacflow.data.snapshot import Snapshot
from pacflow.store.home import open_store
from pacflow.training.fitting import Fitting

THRESHOLDS = (0.7, 0.9)


def one_seed(job: Fitting) -> list[float]:
    data, strange = job.snapshot, []
    known_pool = data.of("unlabeled")
    for name in np.random.default_rng(job.settings.seed).permutation(data.classes):
        strange += [entry for entry in known_pool if entry.label == name]
        known_pool = [entry for entry in known_pool if entry.label != name]
        if 4 * len(strange) >= len(known_pool):
            break
    unknown = {entry.label for entry in strange}
    clean = Snapshot([c for c in data.classes if c not in unknown], [e for e in data.entries if e.label not in unknown])
    intruders = sorted(entry._replace(label=None) for entry in strange)[: len(known_pool) // 4]
    without = adapt(replace(job, snapshot=clean))
    baseline, model, _ = adapt(replace(job, snapshot=Snapshot(clean.classes, clean.entries + intruders)))

    tests, answers = clean.images("test"), np.array(clean.numbers(clean.of("test")))
    figures = [
        (each.probabilities(tests).argmax(axis=1) == answers).mean() for each in (baseline, without.registered, model)
    ]
    own = model.probabilities(tests)
    others = model.probabilities([entry.image for entry in data.of("test") if entry.label in unknown]).max(axis=1)
    figures.append(roc_auc_score([1] * len(own) + [0] * len(others), [*own.max(axis=1), *others]))
    for threshold in THRESHOLDS:
        kept = own.max(axis=1) >= threshold
        figures += [(others < threshold).mean(), 1 - kept.mean(), (own.argmax(axis=1) == answers)[kept].mean()]
    return [*figures, without.evaluation["sets"]["held_out"]["adapted"]["calibration_error"]]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+")
    args = parser.parse_args()
    names = ["baseline", "adapted without intruders", "adapted with them", "AUROC of confidence"]
    names += [f"{what} at {t}" for t in THRESHOLDS for what in ("unknown declined", "known declined", "right if kept")]
    for source, target in zip(args.folders[::2], args.folders[1::2], strict=True):
        options = {"data.source": source, "data.target": target}
        means = np.mean([one_seed(fitting(open_store(), options | {"seed": seed}, [])) for seed in range(3)], axis=0)
        print(f"{source} -> {target}")
        for name, value in zip([*names, "calibration error without intruders"], means, strict=True):
            print(f"  {name:36} {100 * value:.1f}", flush=True)
