"""Averages between the points of a training curve."""

import math
import time
from collections import defaultdict

import torch
from torch import Tensor

from pacflow.errors import RunError


class Meter:
    """Values stay on their device until they are read, so that a step never waits for the GPU."""

    def __init__(self) -> None:
        self._values: dict[str, list[Tensor]] = defaultdict(list)
        self._images, self._waiting, self._started = 0, 0.0, time.perf_counter()

    def add(self, name: str, value: Tensor) -> None:
        self._values[name].append(value)

    def add_batch(self, images: int, seconds_waited: float) -> None:
        self._images += images
        self._waiting += seconds_waited

    def read(self, step: int) -> dict[str, float]:
        point = {name: torch.stack(values).float().mean().item() for name, values in self._values.items()}
        if broken := [name for name, value in point.items() if not math.isfinite(value)]:
            raise RunError(f"Training diverged: {broken[0]} is not finite by step {step:,}. Lower the learning rates.")
        seconds = time.perf_counter() - self._started
        speed = {"images_per_second": self._images / seconds, "data_wait_share": self._waiting / seconds}
        return {"step": step, **point, **speed}
