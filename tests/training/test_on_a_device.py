"""Two things that a GPU adds, played on the CPU: tensors that live elsewhere than the host's, and bf16."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from samples import fitting, inputs
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from pacflow.methods import METHODS
from pacflow.models.inference import Inference
from pacflow.models.stored import StoredModel
from pacflow.training.loop import Callbacks

DEVICE = torch.device("cpu", 1)
SHORT = {"train.steps": 4, "pretrain.steps": 2, "sla.warmup_steps": 1, "sla.every": 2, "cuda_graphs": False}
CASES = {
    **{name: (["train"], {"method": name}) for name in METHODS},
    **{name: (["pretrain"], {"pretext": name, "moco.queue": 16}) for name in ("rotation", "moco", "simsiam")},
    "vat": (["train"], {"consistency.perturbation": "vat"}),
    "auxiliaries": (["train"], {"method": "mme", "auxiliary": "rotation consistency"}),
    "network": (["train"], {"consistency.one_pass": True, "consistency.balance": 1, "augment.padding": 0.1}),
    "auto": (
        ["pretrain", "train", "finetune"],
        {"model.frozen": True, "pretext": "rotation", "finetune.steps": 3, "consistency.alignment": 0.5},
    ),
}


def tensors_in(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]


def is_there(tensor):
    return getattr(tensor.untyped_storage(), "is_there", False)


class Elsewhere(TorchFunctionMode):
    """Marks what is put on DEVICE, and refuses what CUDA would: meeting the host's tensors, or NumPy."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        given = tensors_in((args, kwargs))
        there = any(map(is_there, given))
        if function == Tensor.device.__get__:
            return DEVICE if there else function(*args)
        assert not (there and function in (Tensor.numpy, Tensor.__array__)), "NumPy cannot read a device's tensor"
        named = [leaf for leaf in (*args, *kwargs.values()) if isinstance(leaf, torch.device | str)]
        moves = function in (Tensor.to, Tensor.cpu)
        if DEVICE in named or function is Tensor.cpu or (moves and {"cpu", torch.device("cpu")} & set(named)):
            there = DEVICE in named
        elif there and function not in (Tensor.copy_, Tensor.data.__set__, torch._has_compatible_shallow_copy_type):
            operands = tensors_in(args[::2]) if function in (Tensor.__getitem__, Tensor.__setitem__) else given
            assert all(is_there(each) or not each.dim() for each in operands), f"{function} got two devices"
        result = function(*args, **kwargs)
        if moves and is_there(args[0]) != there:
            result = result.clone()
        if there and function is not Tensor.copy_:
            for tensor in tensors_in(result):
                tensor.untyped_storage().is_there = True
        return result


def test_the_stand_in_refuses_what_cuda_would():
    with Elsewhere():
        there = torch.ones(2).to(DEVICE)
        assert (there * torch.ones(2, device=there.device)).cpu().numpy().tolist() == [1, 1]
        for mistake in lambda: there + torch.ones(2), there.exp().numpy, lambda: torch.ones(2)[there.long()]:
            with pytest.raises(AssertionError):
                mistake()


@pytest.mark.parametrize("case", CASES)
def test_training_resuming_and_predicting(store, task, case, monkeypatch):
    monkeypatch.setattr("pacflow.training.fitting.choose_device", lambda gpus: DEVICE)
    for module in "models.hardware", "training.loop":
        monkeypatch.setattr(f"pacflow.{module}.half_precision", lambda device: torch.bfloat16)
    stages, values = CASES[case]
    job = fitting(store, inputs(task, "validation") | SHORT | values | {"checkpoint_seconds": 0})

    def interrupt(activity, done, total):
        if (activity, done) == ("training", 2):
            raise KeyboardInterrupt

    with Elsewhere():
        for stage in stages:
            job = replace(job, stage=stage)
            with pytest.raises(KeyboardInterrupt):
                job.run(store / stage, Callbacks(interrupt))
            job.run(store / stage, Callbacks())
            job = replace(job, start=StoredModel.open(store, store / stage))
        probabilities = Inference(store, job.start, DEVICE).probabilities(job.snapshot.images("unlabeled"))
    assert np.allclose(probabilities.sum(axis=1), 1)
