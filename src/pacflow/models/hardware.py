"""Where tensors live, and in what precision they are computed."""

import ctypes
import os
import platform
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from textwrap import shorten
from typing import Any

import torch

from pacflow.errors import UserError


def choose_device(gpus: int | None) -> torch.device:
    """None takes a GPU if there is one."""
    if gpus:
        require_gpus(gpus)
    if gpus == 0 or not torch.cuda.is_available():
        return torch.device("cpu")
    torch.backends.cudnn.benchmark = True
    return torch.device("cuda", torch.cuda.current_device())


def require_gpus(wanted: int) -> None:
    """A GPU is counted even where its driver is too old to use it."""
    if not torch.version.cuda:
        raise UserError(f"gpus is {wanted}, but this PyTorch has no CUDA. Install its CUDA build, or --set gpus=0.")
    if (found := torch.cuda.device_count()) < wanted:
        raise UserError(
            f"gpus is {wanted}, but PyTorch finds {found} here. Check the NVIDIA driver, and that the container was "
            f"given GPUs, or use --set gpus={found}."
        )
    try:
        torch.cuda.init()
    except RuntimeError as error:
        raise UserError(
            f"PyTorch, built for CUDA {torch.version.cuda}, cannot use this machine's NVIDIA driver "
            f"({shorten(str(error), 200)}). Update the driver, use the image variant cuda12, or --set gpus=0."
        ) from None


def keep_freed_memory() -> None:
    """glibc hands large tensors back to the kernel when they are freed, so every step pays to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, most_mappings = -1, -4  # the numbers of these options in malloc.h
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, -1)
        mallopt(most_mappings, 0)


@contextmanager
def threads_apart() -> Iterator[None]:
    """oneDNN's threads spin while they wait for each other. Beside a busy program Linux wakes two of them on one core,
    where each step then takes up to twenty times as long. So this thread keeps its core, and the others keep off it."""
    cores = os.sched_getaffinity(0) if platform.system() == "Linux" else set()
    if min(len(cores), torch.get_num_threads()) < 2:
        yield
        return
    torch.ones(2**20).add_(1)  # starts PyTorch's threads, which would otherwise inherit this one's core
    own = {ctypes.CDLL(None).sched_getcpu()}
    _confine_threads(cores - own)
    os.sched_setaffinity(0, own)
    try:
        yield
    finally:
        _confine_threads(cores)


def workers(count: int, cores_each: int) -> ThreadPoolExecutor:
    def begin() -> None:
        torch.get_num_threads()  # a thread's first such call copies the process's setting, over its own
        torch.set_num_threads(cores_each)

    return ThreadPoolExecutor(count, initializer=begin)


@contextmanager
def batches_apart(device: torch.device) -> Iterator[Callable[..., Iterator[Any]]]:
    """A `map` that on a CPU gives each core a batch of its own. Sharing one, they would wait at every layer."""
    if (cores := torch.get_num_threads()) == 1 or device.type != "cpu":
        yield map
        return
    pool = workers(cores, cores_each=1)
    try:
        yield pool.map
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)  # which is also what later threads start with


def _confine_threads(cores: set[int]) -> None:
    for thread in Path("/proc/self/task").iterdir():
        with suppress(ProcessLookupError):  # it has ended meanwhile
            os.sched_setaffinity(int(thread.name), cores)


def half_precision(device: torch.device) -> torch.dtype | None:
    if device.type != "cuda":
        return None
    return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16


def mixed_precision(device: torch.device, dtype: torch.dtype | None) -> torch.autocast:
    # A cast cached during a pass without gradients would be reused, still without them, by the next pass.
    return torch.autocast(device.type, dtype=dtype, enabled=dtype is not None, cache_enabled=False)
