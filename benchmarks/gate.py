"""How often the gate, with no holdout, promotes a worse model or holds back a better one.

    gate.py SOURCE TARGET [SOURCE TARGET ...] [--seeds 4 5] [--set KEY=VALUE ...]

A champion has 1 to 3 labels a class and three quarters of the unlabelled images. Each challenger has all the images,
and new labels of some kind. The true gain is measured on the target images that have no label. No replicas are trained,
so estimates have no say.
"""

import argparse
import json
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from jobs import fitting
from library import trained, with_labels

from pacflow.data.snapshot import Entry, Snapshot
from pacflow.evaluation.gate import PROMOTIONS, decide
from pacflow.evaluation.gate_evidence import Rivals
from pacflow.evaluation.suggestion import most_useful
from pacflow.store.home import open_store
from pacflow.training.fitting import Fitting

BANDS = {"over 2 points better": (2, 100), "from 1 worse to 2 better": (-1, 2), "over 1 point worse": (-100, -1)}


def challenges(job: Fitting) -> Iterator[dict]:
    data, draws = job.snapshot, np.random.default_rng(job.settings.seed)
    pool = [data.of("unlabeled")[row] for row in draws.permutation(len(data.of("unlabeled")))]
    late, count = set(pool[-len(pool) // 4 :]), max(10, 2 * len(data.classes))
    before = Snapshot(data.classes, [entry for entry in data.entries if entry not in late])
    champion = trained(replace(job, snapshot=before))

    def wrong(entries: list[Entry]) -> list[Entry]:
        return [
            e._replace(label=str(draws.choice([name for name in data.classes if name != e.label]))) for e in entries
        ]

    useful = most_useful(champion, [entry.image for entry in pool], data.images("labeled"), count)
    arms = {
        "no new labels": [],
        "a few": pool[: count // 2],
        "many": pool[: 3 * count],
        "suggested": [pool[row] for row in useful],
        "half wrong": wrong(pool[:count]) + pool[count : 2 * count],
        "all wrong": wrong(pool[:count]),
    }
    for arm, entries in arms.items():
        now = with_labels(job, entries)
        challenger, scored = trained(now), now.snapshot.of("unlabeled")
        old, new = (
            (model.probabilities([entry.image for entry in scored]).argmax(axis=1) == data.numbers(scored)).mean()
            for model in (champion, challenger)
        )
        decision = decide(Rivals(job.store, now.snapshot, before, champion, challenger).evidence(), job.settings.gate)
        yield {"labels": arm, "gain": round(100 * (new - old), 1), "decision": decision.outcome}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+")
    parser.add_argument("--seeds", type=int, nargs="+", default=[4, 5])
    parser.add_argument("--set", action="append", default=[])
    args, results = parser.parse_args(), []
    for seed in args.seeds:
        for source, target in zip(args.folders[::2], args.folders[1::2], strict=True):
            split = {"data.source": source, "data.target": target, "data.shots": 1 + seed % 3, "data.test_share": 0}
            for found in challenges(fitting(open_store(), split | {"seed": seed}, args.set)):
                results.append(found)
                print(json.dumps({"target": target, "seed": seed} | found), flush=True)
    for band, (low, high) in BANDS.items():
        own = [found["decision"] in PROMOTIONS for found in results if low < found["gain"] <= high]
        print(f"Of {len(own)} challengers that were {band}, {sum(own)} were promoted.")
