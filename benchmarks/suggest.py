"""Labels that `pacflow suggest` chooses against random ones, from one label a class.

    suggest.py SOURCE TARGET [SOURCE TARGET ...] [--seeds 10]

Each seed gives the same start to every arm. Accuracy is on the target images that no arm labelled.
"""

import argparse

import numpy as np
from jobs import fitting
from library import adapt, with_labels
from scipy.stats import ttest_rel

from pacflow.evaluation.suggestion import most_useful
from pacflow.store.home import open_store
from pacflow.training.fitting import Fitting


def one_seed(job: Fitting) -> dict[str, float]:
    data, start, draws = job.snapshot, adapt(job).registered, np.random.default_rng(job.settings.seed)
    pool, count = data.of("unlabeled"), 2 * len(data.classes)
    random = [pool[row] for row in draws.permutation(len(pool))[: 2 * count]]
    arms = {
        "suggested": [pool[row] for row in most_useful(start, data.images("unlabeled"), data.images("labeled"), count)],
        "random": random[:count],
        "twice as many random": random,
    }
    labeled = {entry.image for entries in arms.values() for entry in entries}
    scored = [entry for entry in data.of("unlabeled", "test") if entry.image not in labeled]
    models = {"start": start} | {arm: adapt(with_labels(job, entries)).registered for arm, entries in arms.items()}
    images, answers = [entry.image for entry in scored], data.numbers(scored)
    return {arm: 100 * (model.probabilities(images).argmax(axis=1) == answers).mean() for arm, model in models.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+")
    parser.add_argument("--seeds", type=int, default=10)
    args = parser.parse_args()
    for source, target in zip(args.folders[::2], args.folders[1::2], strict=True):
        options = {"data.source": source, "data.target": target, "data.shots": 1}
        runs = [one_seed(fitting(open_store(), options | {"seed": seed}, [])) for seed in range(args.seeds)]
        print(f"{source} -> {target}")
        for arm in runs[0]:
            own, suggested = ([run[name] for run in runs] for name in (arm, "suggested"))
            low, high = ttest_rel(suggested, own).confidence_interval() if arm != "suggested" else (0, 0)
            margin = f"suggested is {np.mean(suggested) - np.mean(own):+.1f} (95%: {low:+.1f} to {high:+.1f})"
            print(f"  {arm:21} {np.mean(own):.1f}  {margin}", flush=True)
