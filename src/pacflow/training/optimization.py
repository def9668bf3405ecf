"""The optimiser and its learning-rate schedule."""

import math

import torch

from pacflow.config.settings import LoopSettings
from pacflow.methods.objective import Objective

# fc6 and fc7 of AlexNet and VGG, which the paper's recipe trains at the head's rate.
_FULLY_CONNECTED = tuple(f"features.0.network.{layer}" for layer in ("classifier.", "pre_logits.fc1", "pre_logits.fc2"))


def rate_factor(step: int, settings: LoopSettings) -> float:
    ramp = (step + 1) / max(1, settings.ramp_share * settings.steps)
    if settings.schedule == "cosine":
        return min(ramp, (1 + math.cos(math.pi * step / settings.steps)) / 2)
    return min(ramp, (1 + 0.0001 * step) ** -0.75)


def build_optimizer(objective: Objective, settings: LoopSettings) -> torch.optim.Optimizer:
    slow: list[torch.Tensor] = []
    fast: list[torch.Tensor] = []
    steady: list[torch.Tensor] = []
    for name, parameter in objective.named_parameters():
        if parameter.requires_grad:
            is_feature = name.startswith("features.") and not name.startswith(_FULLY_CONNECTED)
            (slow if is_feature else steady if name.startswith(objective.unscheduled) else fast).append(parameter)
    device, decay = fast[0].device, settings.weight_decay
    # The rates are tensors, so that a recorded step reads them afresh at each replay.
    groups = [
        {"params": parameters, "lr": torch.tensor(rate, device=device), "initial_lr": rate}
        for parameters, rate in ((slow, settings.learning_rate), (fast, settings.head_learning_rate))
    ]
    if steady:
        groups.append({"params": steady, "lr": torch.tensor(settings.head_learning_rate, device=device)})
    if settings.optimizer == "adamw":
        return torch.optim.AdamW(groups, weight_decay=decay, fused=True, capturable=device.type == "cuda")
    optimizer = torch.optim.SGD(groups, momentum=0.9, nesterov=True, weight_decay=decay, fused=True)
    # The fused kernel leaves these to its first step, and so uninitialised if loss scaling skips that one.
    for weight in (*slow, *fast, *steady):
        optimizer.state[weight]["momentum_buffer"] = torch.zeros_like(weight)
    return optimizer


def set_rates(optimizer: torch.optim.Optimizer, step: int, settings: LoopSettings) -> None:
    for group in optimizer.param_groups[:2]:
        group["lr"].fill_(group["initial_lr"] * rate_factor(step, settings))
