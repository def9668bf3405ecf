"""Everything that the next training step depends on, and its checkpoint."""

import json
import tempfile
import zlib
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from pacflow.errors import RunError
from pacflow.store.path import StorePath

FORMAT = 1
_PLAIN_FIELDS = ("step", "history", "best_step", "best_accuracy", "needs_float32")


def _checksum(tensors: dict[str, Tensor]) -> int:
    return sum(zlib.crc32(tensor.numpy().tobytes()) for tensor in tensors.values())


@dataclass
class TrainingState:
    module: nn.Module
    optimizer: torch.optim.Optimizer
    scaler: torch.amp.GradScaler
    step: int = 0  # steps done
    history: list[dict[str, float]] = field(default_factory=list)
    best_step: int | None = None
    best_accuracy: float = 0.0
    needs_float32: bool = False
    best_weights: dict[str, Tensor] = field(default_factory=dict)

    def keep_if_best(self, accuracy: float) -> None:
        if accuracy >= self.best_accuracy:  # ties go to the later point, as in the paper
            self.best_step, self.best_accuracy = self.step, accuracy
            self.best_weights = {name: value.clone() for name, value in self.module.state_dict().items()}

    def save(self, checkpoint: StorePath) -> None:
        groups = {"module": self.module.state_dict(), "best": self.best_weights}
        groups |= {str(number): slots for number, slots in self.optimizer.state_dict()["state"].items()}
        tensors = {
            f"{group}/{name}": value.to("cpu", copy=True, memory_format=torch.contiguous_format)
            for group, values in groups.items()
            for name, value in values.items()
        }
        record = {name: getattr(self, name) for name in _PLAIN_FIELDS}
        record |= {"format": FORMAT, "scaler": self.scaler.state_dict(), "check": _checksum(tensors)}
        with tempfile.TemporaryDirectory() as folder:
            save_file(tensors, Path(folder, "state"), {"state": json.dumps(record)})
            checkpoint.upload(Path(folder, "state"))

    def restore(self, checkpoint: StorePath) -> None:
        groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
        try:
            with safe_open(checkpoint.fetch(), "pt") as file:
                record = json.loads(file.metadata()["state"])
                tensors = {key: file.get_tensor(key).clone() for key in file.keys()}  # noqa: SIM118 (not a dict)
            if _checksum(tensors) != record["check"]:
                raise ValueError("its checksum is wrong")
        except (SafetensorError, ValueError, KeyError) as error:
            raise RunError(f"The checkpoint {checkpoint.uri} is damaged. Delete it to start this step over.") from error
        for key, tensor in tensors.items():
            group, _, name = key.partition("/")
            groups[group][name] = tensor
        self.module.load_state_dict(groups.pop("module"))
        self.best_weights = groups.pop("best", {})
        slots, fresh = {int(number): values for number, values in groups.items()}, self.optimizer.state_dict()
        self.optimizer.load_state_dict({**fresh, "state": fresh["state"] | slots})
        for parameter, values in self.optimizer.state.items():  # fused kernels need the parameter's own layout
            same_shape = {name: value for name, value in values.items() if value.shape == parameter.shape}
            values.update({name: torch.empty_like(parameter).copy_(value) for name, value in same_shape.items()})
        if record["scaler"]:  # it may have been saved on another kind of GPU
            self.scaler.load_state_dict(record["scaler"])
        for name in record.keys() & _PLAIN_FIELDS:
            setattr(self, name, record[name])
