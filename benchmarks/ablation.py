"""What consistency and rotation each add to the whole network, over the steps of its trial.

    PACFLOW_HOME=DIR ablation.py TASK [TASK ...]

DIR is the home in which fields.py ran these tasks. The network keeps the size and augmentations that the run chose.
"""

import argparse
import json
import tempfile
from dataclasses import replace
from pathlib import Path

from library import last_run, trained
from tasks import read_labels

from pacflow.data.snapshot import Snapshot
from pacflow.models.starting import starting_backbone
from pacflow.models.stored import StoredModel
from pacflow.runs.candidates import weights_key
from pacflow.store.home import open_path, open_store
from pacflow.training.fitting import Fitting
from pacflow.training.loop import Callbacks


def measure(task: Path) -> dict[str, object]:
    store, run = open_store(), last_run(task)
    settings, data = run.plan.settings.of_network(), Snapshot.load(run.result_of("prepare"))
    job = Fitting(store, settings, data, "train", starting_backbone(store, settings, weights_key(run, settings)))
    truth = read_labels((task / "truth.csv").read_text().splitlines())

    def accuracy(job: Fitting) -> float:
        guesses = trained(job).probabilities(data.images("unlabeled")).argmax(axis=1)
        right = [data.classes[k] == truth[Path(e.uri).name] for k, e in zip(guesses, data.of("unlabeled"), strict=True)]
        return round(100 * sum(right) / len(right), 1)

    alone = settings.model_copy(update={"consistency": settings.consistency.model_copy(update={"weight": 0})})
    found = {"labels alone": accuracy(replace(job, settings=alone)), "consistency": accuracy(job)}
    with tempfile.TemporaryDirectory() as scratch:
        turning = settings.model_copy(update={"pretext": "rotation"})
        replace(job, settings=turning, stage="pretrain").run(open_path(scratch), Callbacks())
        found["rotation and consistency"] = accuracy(replace(job, start=StoredModel.open(store, open_path(scratch))))
    return {"task": task.name, **found, "the run chose": settings.pretext}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tasks", type=Path, nargs="+")
    for task in parser.parse_args().tasks:
        print(json.dumps(measure(task)), flush=True)
