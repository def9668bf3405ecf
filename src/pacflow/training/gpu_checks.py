"""Each fast path against the plain way, on made-up images. It needs neither weights nor servers.

As a program under torchrun, it writes how far the processes' shared update is from one process's.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from pacflow.config.auto import Sizes
from pacflow.config.presets import resolve
from pacflow.config.request import nest
from pacflow.data.shards import Decoding, pixel_shards
from pacflow.data.snapshot import TRAINING_ROLES, Entry, Snapshot
from pacflow.data.views import DRAWS, as_batch, make_view
from pacflow.errors import RunError
from pacflow.models.hardware import half_precision
from pacflow.models.starting import starting_backbone, starting_key
from pacflow.store.home import open_path
from pacflow.training import process_group
from pacflow.training.fast_paths import Likeness, change_by, likeness
from pacflow.training.fitting import Fitting
from pacflow.training.loop import Callbacks, Loop

_IMAGES, _CLASSES, _WARM_UP = 32, "abcd", 5
_MOST_PIXEL_GAP = 1.0  # the mean, of 255


class GpuChecks:
    def __init__(self, fitting: Fitting, device: torch.device, timed_steps: int = 10) -> None:
        self.fitting, self.device, self.timed_steps = fitting, device, timed_steps

    def by_name(self, processes: int) -> dict[str, Callable[[], str]]:
        """Each says what it found, or raises."""
        return {
            "float32": lambda: f"A step takes {self._time(self._loop(None))}.",
            "bf16": lambda: self._precision(torch.bfloat16),
            "fp16": lambda: self._precision(torch.float16),
            "recorded step": self._recorded,
            "augmentation": self._augmentation,
            "processes": lambda: self._processes(processes),
        }

    def _loop(self, dtype: torch.dtype | None, records: bool = False) -> Loop:
        settings = self.fitting.settings.model_copy(update={"cuda_graphs": records})
        loop, _, _ = replace(self.fitting, settings=settings).assemble(Callbacks())
        loop.use_precision(dtype)
        return loop

    def _time(self, loop: Loop) -> str:
        for steps in _WARM_UP, self.timed_steps:
            began = time.perf_counter()
            for _ in range(steps):
                loop.step()
            loop.meter.read(steps)  # which waits for the GPU, and raises if a loss is not finite
        if loop.notices:
            raise RunError(loop.notices[0].partition(" 'pacflow doctor'")[0])
        return f"{1000 * (time.perf_counter() - began) / self.timed_steps:.1f} ms"

    def _precision(self, dtype: torch.dtype) -> str:
        if dtype == torch.bfloat16 != half_precision(self.device):
            return "This GPU has none, and uses fp16."
        loop = self._loop(dtype)
        found = _require(loop.against_float32(loop.batches.batch(loop.streams, 0)), "float32")
        return f"{found} A step takes {self._time(loop)}."

    def _recorded(self) -> str:
        if half_precision(self.device) != torch.bfloat16:
            return "It is not used without bf16."
        taken = self._time(loop := self._loop(torch.bfloat16, records=True))
        assert loop.graphed.recording
        found = loop.against_plain(loop.graphed.recording, loop.batches.batch(loop.streams, loop.state.step - 1))
        return f"{_require(found, 'the plain step')} A step takes {taken}."

    def _augmentation(self) -> str:
        settings, images = self.fitting.settings, self.fitting.snapshot.images(*TRAINING_ROLES)
        pixels = pixel_shards(self.fitting.store, Decoding.for_run(settings)).take(images)
        draws, views = np.random.default_rng(0).random((len(images), DRAWS)), []
        for device in torch.device("cpu"), self.device, self.device:  # the second time is the one to time
            began = time.perf_counter()
            views.append(
                make_view(as_batch(pixels, device), "strong", draws, settings.model.image_size, settings.augment).cpu()
            )
        if (gap := float((views[0].float() - views[-1].float()).abs().mean())) > _MOST_PIXEL_GAP:
            raise RunError(f"Its pixels differ from the CPU's by {gap:.1f} of 255, on average.")
        speed = len(images) / (time.perf_counter() - began)
        return f"Within {gap:.2f} of the CPU's pixel values, at {speed:,.0f} images a second."

    def _processes(self, count: int) -> str:
        if count < 2:
            return "Not checked, since there is one GPU."
        with tempfile.TemporaryDirectory() as scratch:
            command = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
            command += [
                f"--nproc-per-node={count}",
                "-m",
                __name__,
                str(self.fitting.settings.gpus),
                f"{scratch}/found",
            ]
            ended = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
            if ended.returncode:
                cause = next((line for line in ended.stderr.splitlines() if "Error" in line), ended.stderr[-300:])
                raise RunError(f"{count} processes cannot train together: {cause.strip()}")
            found = Likeness(*json.loads(Path(scratch, "found").read_bytes()))
        return f"{count} of them. {_require(found, 'one process')}"


@contextmanager
def made_up(gpus: int, backbone: str, size: int) -> Iterator[Fitting]:
    """The paper's training, from random weights."""
    values = {"preset": "paper", "data.target": "none", "consistency.threshold": 0.0, "train.batch_size": 8}
    values |= {"model.backbone": backbone, "model.weights": "random", "model.image_size": size}
    settings, draws = resolve(nest(values), Sizes(1, 1, 2), gpus)[0], np.random.default_rng(0)
    roles = [role for role in TRAINING_ROLES for _ in range(_IMAGES)]
    entries = [Entry(role, f"{k:x}", _CLASSES[k % len(_CLASSES)], "") for k, role in enumerate(roles)]
    side = settings.model.stored_size
    blocks = draws.integers(0, 256, (len(entries), 8, 8, 3), np.uint8).repeat(-(-side // 8), 1).repeat(-(-side // 8), 2)
    with tempfile.TemporaryDirectory() as scratch:
        store = open_path(scratch)
        pixels = list(np.ascontiguousarray(blocks[:, :side, :side]))
        pixel_shards(store, Decoding.for_run(settings)).append([entry.image for entry in entries], pixels)
        start = starting_backbone(store, settings, starting_key(store.files, settings))
        yield Fitting(store, settings, Snapshot(list(_CLASSES), entries), "train", start)


def _require(found: Likeness, other: str) -> str:
    text = f"a cosine of {found.cosine:.3f} with {other}, at {found.ratio:.2f} times its length"
    if not found.agrees:
        raise RunError(f"The update strays: it has {text}. Update the driver, or try another image variant.")
    return f"The update has {text}."


def _shared_against_alone(gpus: int, result: Path) -> None:
    def first_update() -> dict[str, torch.Tensor]:
        with made_up(min(1, gpus), "convnet", 32) as fitting:  # which has no BatchNorm, so that sharing is exact
            loop, _, _ = fitting.assemble(Callbacks())
            return {name: value.cpu() for name, value in change_by(loop.step, loop.objective).items()}

    alone = first_update()
    with process_group.joined(gpus):
        found = likeness(first_update(), alone)
        if process_group.rank() == 0:
            result.write_text(json.dumps(found))


if __name__ == "__main__":
    _shared_against_alone(int(sys.argv[1]), Path(sys.argv[2]))
