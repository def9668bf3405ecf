"""What replaying a recorded step demands, checked without a GPU; and the real recording, where there is one."""

import pytest
import torch
from samples import fitting, inputs
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from pacflow.training.cuda_graph import GraphedUpdate
from pacflow.training.loop import Callbacks

ADAMW = {"train.optimizer": "adamw", "train.schedule": "cosine", "train.learning_rate": 0.001}
CASES = {
    "pac": ("train", {"consistency.threshold": 0.35, "consistency.warmup_share": 0.3}),
    "s+t": ("train", {**ADAMW, "method": "s+t"}),
    "smoothed": ("train", {"model.frozen": True, "consistency.relabelings": 2}),
    "network": (
        "train",
        {f"consistency.{name}": 1 for name in ("one_pass", "hard", "balance")} | {"consistency.threshold": 0.3},
    ),
    "rotation": ("pretrain", {"pretrain.steps": 30}),
    **{name: ("train", {"method": name}) for name in ("mme", "dann", "adr", "ape", "cdac", "biat", "sla")},
    "adamatch": ("train", {"method": "adamatch", "auxiliary": "rotation"}),
    "moco": ("pretrain", {"pretext": "moco", "moco.queue": 16}),
}


class Tape(TorchDispatchMode):
    """Like a CUDA graph, it keeps the operations and their tensors, and none of the Python around them."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        assert operation is not torch.ops.aten._local_scalar_dense.default, "the step reads a value on the host"
        result = operation(*args, **(kwargs or {}))
        if operation.namespace == "aten":
            self.calls.append((operation, args, kwargs or {}, result))
        return result

    @torch.no_grad()
    def play(self, outputs):
        fresh = {}

        def current(tree):
            return tree_map_only(torch.Tensor, lambda tensor: fresh.get(id(tensor), tensor), tree)

        for operation, args, kwargs, result in self.calls:
            new = operation(*current(args), **current(kwargs))
            fresh.update(zip(map(id, tree_leaves(result)), tree_leaves(new), strict=True))
        return current(outputs)


def record_on_tape(update, slots):
    with Tape() as tape:
        logged = update(slots)
    first = [logged]  # unlike a GPU, the tape runs the step while it records
    return lambda: first.pop() if first else tape.play(logged)


def trained(store, task, case, graphed=None, **values):
    stage, own = CASES[case]
    loop, _, _ = fitting(store, {**inputs(task), "train.steps": 12, **own, **values}, stage).assemble(Callbacks())
    if graphed:
        loop.graphed = graphed(loop)
    for _ in range(12):
        loop.step()
    return loop


@pytest.mark.parametrize("case", CASES)
def test_a_replayed_step_equals_a_plain_one(store, task, case):
    plain = trained(store, task, case)
    replayed = trained(store, task, case, lambda loop: GraphedUpdate(loop.update, record_on_tape))
    assert replayed.graphed.recording is not None
    torch.testing.assert_close(replayed.objective.state_dict(), plain.objective.state_dict())


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("case", CASES)
def test_the_gpu_learns_what_the_cpu_does(store, task, case):
    cpu, gpu = (trained(store, task, case, gpus=gpus).meter.read(12) for gpus in (0, 1))
    for name in [name for name in cpu if name.startswith("loss")]:
        assert gpu[name] == pytest.approx(cpu[name], rel=0.15, abs=0.02)


def test_a_step_that_cannot_be_recorded_runs_plainly(store, task):
    def refuse(update, slots):
        raise RuntimeError("operation not permitted when stream is capturing")

    plain, refused = (
        trained(store, task, "pac"),
        trained(store, task, "pac", lambda loop: GraphedUpdate(loop.update, refuse)),
    )
    torch.testing.assert_close(refused.objective.state_dict(), plain.objective.state_dict())
