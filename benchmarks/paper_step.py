"""The paper's step (ResNet-34, 24 + 24 + 48 images at 224 px) beside plain PyTorch's, with random weights.

    paper_step.py TASK

TASK is laid out by tasks.py. On a GPU this first checks the fast
step against a plain float32 one, and also times rotation pretraining and the pass that evaluates and predicts.
To see a pod with 4 cores, run it under `taskset -c 0-3`.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import torch
from jobs import DEVICE, fitting

from pacflow.models.features import FeatureCache
from pacflow.store import layout
from pacflow.store.files import Files
from pacflow.store.path import StorePath
from pacflow.training.fitting import Fitting
from pacflow.training.loop import Callbacks

ON_GPU = DEVICE.type == "cuda"
WARM_UP, STEPS = (60, 200) if ON_GPU else (1, 3)


def seconds_each(work: Callable[[], object], warm_up: int = WARM_UP, times: int = STEPS) -> float:
    for count in warm_up, times:
        started = time.perf_counter()
        for _ in range(count):
            work()
        if ON_GPU:
            torch.cuda.synchronize()
    return (time.perf_counter() - started) / times


def check(job: Fitting) -> float:
    """The cosine between what twenty steps change in the head, done fast and done plainly in float32."""

    def change(recorded: bool) -> torch.Tensor:
        loop, _, _ = job.assemble(Callbacks())
        before = torch.nn.utils.parameters_to_vector(loop.objective.head.parameters()).detach()
        for _ in range(20):
            loop.step()
        if (loop.graphed.recording is not None) != recorded:
            raise SystemExit("The step was not recorded as a CUDA graph.")
        return torch.nn.utils.parameters_to_vector(loop.objective.head.parameters()).detach() - before

    fast = change(recorded=True)
    with patch("pacflow.training.loop.half_precision", return_value=None):
        job = replace(job, settings=job.settings.model_copy(update={"cuda_graphs": False}))
        cosine = torch.cosine_similarity(fast, change(recorded=False), dim=0).item()
    if not cosine > 0.95:
        raise SystemExit(f"The fast step strays from the plain one: the cosine is {cosine:.3f}.")
    return cosine


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task", type=Path)
    args = parser.parse_args()
    workers = max(1, len(os.sched_getaffinity(0)) - 1)
    command = [sys.executable, Path(__file__).with_name("plain_pac.py"), args.task, f"--workers={workers}"]
    plain = json.loads(subprocess.check_output([*command, f"--warmup={WARM_UP}", f"--steps={STEPS}"]))
    found = {"device": torch.cuda.get_device_name() if ON_GPU else "cpu", "plain_seconds": plain["seconds_per_step"]}

    with tempfile.TemporaryDirectory() as scratch:
        options = {f"data.{name}": str(args.task / name) for name in ("source", "labeled", "unlabeled")}
        job = fitting(StorePath(Files(), scratch), options, ["preset=paper", "model.weights=random"])
        found["seconds"] = seconds_each(job.assemble(Callbacks())[0].step)
        found["speed_up"] = found["plain_seconds"] / found["seconds"]
        found["gigabytes"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(json.dumps(found), flush=True)
        if ON_GPU:
            more = {"cosine_with_float32": check(job)}
            more["rotation_seconds"] = seconds_each(replace(job, stage="pretrain").assemble(Callbacks())[0].step)
            cache = FeatureCache(job.store, job.start, layout.backbone(job.store, job.start.weights_key), DEVICE)
            cache.features(job.snapshot.images("source"))
            images = job.snapshot.images("unlabeled")
            more["images_per_second"] = len(images) / seconds_each(lambda: cache.features(images), 0, 1)
            print(json.dumps(more))
