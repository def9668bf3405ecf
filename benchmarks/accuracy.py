"""Accuracy over several splits, beside a logistic-regression probe on the same frozen features.

    accuracy.py SOURCE TARGET [SOURCE TARGET ...] --shots 1 3 --seeds 0 1 2 --variant '' --variant 'pretext=rotation'

SOURCE and TARGET are class folders. A fifth of the target is withheld from each run. This calls the library, not the
command, so that a split costs seconds once its features are in the store.
"""

import argparse
from dataclasses import replace

import numpy as np
from jobs import fitting
from library import adapt
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from pacflow.data.snapshot import Snapshot
from pacflow.models.inference import Inference
from pacflow.store.home import open_store
from pacflow.training.fitting import Fitting

SETS = {"unlabeled": "unlabeled", "held_out": "test"}


def skewed(snapshot: Snapshot, seed: int) -> Snapshot:
    """Class sizes fall twentyfold, and the smallest sixth of the classes keep only their labelled images."""
    draws, count = np.random.default_rng(seed), len(snapshot.classes)
    shares = np.geomspace(1, 0.05, count) * (np.arange(count) < count - count // 6)
    kept = dict(zip(snapshot.classes, draws.permutation(shares), strict=True))
    entries = [row for row in snapshot.entries if row.role not in SETS.values() or draws.random() < kept[row.label]]
    return Snapshot(snapshot.classes, entries)


def probe(snapshot: Snapshot, model: Inference) -> list[float]:
    def features(*roles):
        return normalize(model.cache.features(snapshot.images(*roles)).numpy())

    source, labeled = len(snapshot.of("source")), len(snapshot.of("labeled"))
    fitted = LogisticRegression(alpha=0.01, max_iter=300).fit(
        features("source", "labeled"),
        snapshot.numbers(snapshot.of("source", "labeled")),
        sample_weight=[1.0] * source + [source / labeled] * labeled,
    )
    return [fitted.score(features(role), snapshot.numbers(snapshot.of(role))) for role in SETS.values()]


def measure(job: Fitting) -> list[float]:
    baseline, _, found = adapt(job)
    names = "baseline", found["choice"]["model"]
    return probe(job.snapshot, baseline) + [found["sets"][part][name]["accuracy"] for name in names for part in SETS]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+")
    parser.add_argument("--shots", type=int, nargs="+", default=[1, 3])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--variant", action="append", help="settings as KEY=VALUE, with spaces between")
    parser.add_argument("--skew", action="store_true", help="make the target imbalanced")
    args = parser.parse_args()
    print("Mean accuracy in %, on unlabelled / withheld images\nprobe        baseline     registered   shots")
    for variant in args.variant or [""]:
        for source, target in zip(args.folders[::2], args.folders[1::2], strict=True):
            for shots in args.shots:
                runs = []
                for seed in args.seeds:
                    options = {"data.source": source, "data.target": target, "data.shots": shots, "seed": seed}
                    job = fitting(open_store(), options, variant.split())
                    runs.append(measure(replace(job, snapshot=skewed(job.snapshot, seed)) if args.skew else job))
                cells = "  ".join(f"{a:.1f} / {b:.1f}" for a, b in 100 * np.mean(runs, axis=0).reshape(-1, 2))
                print(f"{cells}  {shots}  {source} -> {target}  {variant}", flush=True)
