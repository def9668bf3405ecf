"""Several processes, one a GPU, that share each step's batch. Outside torchrun the group is this process alone."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import torch
import torch.distributed as distributed
from torch import nn

from pacflow.models.hardware import choose_device


@contextmanager
def joined(gpus: int | None) -> Iterator[None]:
    """Needs only the variables that torchrun sets."""
    if on_gpu := choose_device(gpus).type == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    # The others wait while the first uploads a checkpoint.
    distributed.init_process_group("nccl" if on_gpu else "gloo", timeout=timedelta(hours=1))
    yield
    distributed.barrier()


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def size() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def share(images: int) -> slice:
    """This process's part of a batch. All take the whole of one that does not divide, so their mean stays exact."""
    return slice(None) if images % size() else slice(rank(), None, size())


def all_find(holds: bool, device: torch.device) -> bool:
    """So that every process takes the same path."""
    if size() > 1:
        distributed.all_reduce(vote := torch.tensor(int(holds), device=device), distributed.ReduceOp.MIN)
        return bool(vote)
    return holds


def average_gradients(module: nn.Module) -> None:
    """One exchange an update. DistributedDataParallel would need each update to be one forward and one backward."""
    if size() > 1:
        gradients = [parameter.grad for parameter in module.parameters() if parameter.grad is not None]
        flat = torch.cat([gradient.flatten() for gradient in gradients])
        distributed.all_reduce(flat)
        for gradient, mean in zip(gradients, flat.div_(size()).split([g.numel() for g in gradients]), strict=True):
            gradient.copy_(mean.view(gradient.shape))
