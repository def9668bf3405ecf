"""Whether adaptation hurts on small, hard tasks: two to four classes that are alike, in uneven numbers.

    few_classes.py SOURCE TARGET [--tasks 20]

SOURCE and TARGET are class folders. Each task takes a class and some of the five most like it in the source.
"""

import argparse
from dataclasses import replace

import numpy as np
from jobs import DEVICE, fitting
from library import adapt
from sklearn.metrics.pairwise import cosine_similarity

from pacflow.config.auto import Sizes
from pacflow.config.presets import resolve
from pacflow.data.snapshot import Snapshot
from pacflow.models.features import FeatureCache
from pacflow.store import layout
from pacflow.store.home import open_store
from pacflow.training.fitting import Fitting


def alike(job: Fitting, draws: np.random.Generator) -> list[str]:
    cache = FeatureCache(job.store, job.start, layout.backbone(job.store, job.start.weights_key), DEVICE)
    classes, source = job.snapshot.classes, job.snapshot.of("source")
    features, labels = cache.features(job.snapshot.images("source")).numpy(), np.array(job.snapshot.numbers(source))
    likeness = cosine_similarity([features[labels == k].mean(axis=0) for k in range(len(classes))])
    first, *nearest = np.argsort(-likeness[draws.integers(len(classes))])[:6]
    return sorted(classes[k] for k in (first, *draws.choice(nearest, draws.integers(1, 4), replace=False)))


def gain(source: str, target: str, seed: int) -> float:
    """Of the registered model over the baseline, in points, on the unlabelled images."""
    draws = np.random.default_rng(seed)
    split = {"data.shots": int(draws.choice([1, 3, 3])), "data.test_share": 0, "seed": seed}
    job = fitting(open_store(), {"data.source": source, "data.target": target, **split}, [])
    shares = {name: draws.choice([1, 1, 0.5, 0.2]) for name in alike(job, draws)}
    entries = [entry for entry in job.snapshot.entries if entry.label in shares]
    kept = Snapshot(list(shares), [e for e in entries if e.role != "unlabeled" or draws.random() < shares[e.label]])
    sizes = Sizes(len(kept.entries), len(kept.of("unlabeled")), len(shares))
    settings, _ = resolve({"seed": seed, "data": job.settings.data.model_dump()}, sizes, job.settings.gpus)
    found = adapt(replace(job, snapshot=kept, settings=settings)).evaluation
    return 100 * found["sets"]["unlabeled"]["gain"] * (found["choice"]["model"] == "adapted")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source")
    parser.add_argument("target")
    parser.add_argument("--tasks", type=int, default=20)
    args = parser.parse_args()
    gains = np.array([gain(args.source, args.target, seed) for seed in range(args.tasks)])
    print(f"Mean gain {gains.mean():+.1f}, from {gains.min():+.1f} to {gains.max():+.1f} points.")
    print(f"Over 2 points better in {(gains > 2).sum()} tasks, and over 2 worse in {(gains < -2).sum()}.")
