"""The constants of the choice and of the estimate's range, fitted to all fields but one and tried on that one.

    PACFLOW_HOME=DIR left_out.py TASK [TASK ...]

DIR is the home in which fields.py ran these tasks. A task's field is the first word of its folder's name, but webcam
and dslr are one field, since they share their target.
"""

import argparse
import json
from itertools import product
from pathlib import Path
from statistics import mean, median
from typing import Any, NamedTuple
from unittest.mock import patch

from jobs import DEVICE
from library import last_run
from scipy.optimize import brentq
from scipy.stats import beta
from tasks import read_labels

from pacflow.data.snapshot import Snapshot
from pacflow.evaluation import ranking
from pacflow.models.inference import Inference
from pacflow.models.stored import StoredModel

STEPS = {"baseline": ["baseline"], "adapted": ["train"], "network": ["network-2", "network"]}
GRID = {"_BASELINE_HANDICAP": (0, 0.04, 0.08, 0.16), "_GAIN_DOUBT": (0, 0.3, 0.6), "_NETWORK_DOUBT": (0, 0.8, 1.6)}
LEVELS, WANTED = (0.7, 0.75, 0.8, 0.85, 0.9, 0.95), 0.8


class Run(NamedTuple):
    field: str
    classes: int
    candidates: dict[str, Any]
    true: dict[str, float]  # each candidate's accuracy
    chosen: str


def read(task: Path) -> Run:
    run, truth = last_run(task), read_labels((task / "truth.csv").read_text().splitlines())
    data, true = Snapshot.load(run.result_of("prepare")), {}
    for name, steps in STEPS.items():
        model = Inference(run.store, StoredModel.open(run.store, run.result_of(*steps)), DEVICE)
        guesses = zip(model.probabilities(data.images("unlabeled")).argmax(axis=1), data.of("unlabeled"), strict=True)
        true[name] = mean(data.classes[k] == truth[Path(entry.uri).name] for k, entry in guesses)
    field, found = task.name.replace("dslr", "webcam").partition("-")[0], run.summary_of("evaluate")
    return Run(field, len(data.classes), found["candidates"], true, found["candidate"])


def chosen_accuracy(runs: list[Run], constants: dict[str, float]) -> float:
    """The mean over fields."""
    with patch.multiple(ranking, **constants):
        pairs = [(run.field, run.true[ranking.rank(run.candidates, run.classes)["best"]]) for run in runs]
    return mean(mean(value for own, value in pairs if own == field) for field in dict(pairs))


def span(run: Run, level: float) -> tuple[float, float]:
    """The run's own distribution is found again from its mean and its range."""
    found = run.candidates[run.chosen]["estimate"]
    share, width = found["accuracy"], found["high"] - found["low"]

    def of(size: float, level: float) -> tuple[float, float]:
        return beta(size * share, size * (1 - share)).interval(level)

    return of(brentq(lambda size: of(size, 0.9)[1] - of(size, 0.9)[0] - width, 3, 1e5), level)


def holds(runs: list[Run], level: float) -> list[bool]:
    return [bool(span(run, level)[0] <= run.true[run.chosen] <= span(run, level)[1]) for run in runs]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tasks", type=Path, nargs="+")
    runs = list(map(read, parser.parse_args().tasks))
    grid = [dict(zip(GRID, values, strict=True)) for values in product(*GRID.values())]
    shipped, held, widths = {name: getattr(ranking, name) for name in GRID}, [], []
    for field in dict.fromkeys(run.field for run in runs):
        own, others = ([run for run in runs if (run.field == field) == side] for side in (True, False))
        best = max(grid, key=lambda constants: chosen_accuracy(others, constants))
        level = next((level for level in LEVELS if mean(holds(others, level)) >= WANTED), LEVELS[-1])
        held += holds(own, level)
        widths += [span(run, level)[1] - span(run, level)[0] for run in own]
        accuracies = {
            "left out": chosen_accuracy(own, best),
            "shipped": chosen_accuracy(own, shipped),
            "best candidate": mean(max(run.true.values()) for run in own),
            "baseline": mean(run.true["baseline"] for run in own),
        }
        found = {"field": field, "runs": len(own), **{key: round(100 * value, 1) for key, value in accuracies.items()}}
        print(json.dumps(found | {"level": level, "held": sum(holds(own, level)), **best}))
    held_now, width = holds(runs, 0.9), median(span(run, 0.9)[1] - span(run, 0.9)[0] for run in runs)
    print(f"As shipped, the range held in {sum(held_now)} of {len(runs)} runs, at a median width of {width:.1%}.")
    print(f"Left out, the range held in {sum(held)} of {len(held)} runs, at a median width of {median(widths):.1%}.")
