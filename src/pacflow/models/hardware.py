"""Where tensors live, and in what precision they are computed."""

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


def half_precision(device: torch.device) -> torch.dtype | None:
    if device.type != "cuda":
        return None
    return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16


def mixed_precision(device: torch.device) -> torch.autocast:
    dtype = half_precision(device)
    # A cast cached during a pass without gradients would be reused, still without them, by the next pass.
    return torch.autocast(device.type, dtype=dtype, enabled=dtype is not None, cache_enabled=False)
