"""Where tensors live, and in what precision they are computed."""

import ctypes
import platform

import torch

from pacflow.errors import UserError


def choose_device(gpus: int | None) -> torch.device:
    """None takes a GPU if there is one."""
    if gpus and gpus > (found := torch.cuda.device_count()):
        raise UserError(f"gpus is {gpus}, but PyTorch finds {found} here. Check the driver, or use --set gpus={found}.")
    if gpus == 0 or not torch.cuda.is_available():
        return torch.device("cpu")
    torch.backends.cudnn.benchmark = True
    return torch.device("cuda", torch.cuda.current_device())


def keep_freed_memory() -> None:
    """glibc hands large tensors back to the kernel when they are freed, so every step pays to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, most_mappings = -1, -4  # the numbers of these options in malloc.h
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, -1)
        mallopt(most_mappings, 0)


def half_precision(device: torch.device) -> torch.dtype | None:
    if device.type != "cuda":
        return None
    return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16


def mixed_precision(device: torch.device) -> torch.autocast:
    dtype = half_precision(device)
    # A cast cached during a pass without gradients would be reused, still without them, by the next pass.
    return torch.autocast(device.type, dtype=dtype, enabled=dtype is not None, cache_enabled=False)
