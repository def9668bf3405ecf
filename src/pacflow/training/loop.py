"""The one training loop, for methods and pretext tasks alike."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import torch
from torch import Tensor

from pacflow.config.settings import LoopSettings
from pacflow.data.snapshot import Role
from pacflow.errors import RunError
from pacflow.methods.objective import Batch, Objective, Terms
from pacflow.models.hardware import half_precision, mixed_precision
from pacflow.progress import Progress, silent
from pacflow.store.path import StorePath
from pacflow.training import process_group
from pacflow.training.batch_source import BatchSource
from pacflow.training.cuda_graph import GraphedUpdate, Recording, record_cuda_graph
from pacflow.training.fast_paths import Likeness, change_by, likeness, undone, without_dropout
from pacflow.training.meter import Meter
from pacflow.training.optimization import build_optimizer, set_rates
from pacflow.training.state import TrainingState

_CURVE_POINTS = 50
_LONGEST_GAP = 100  # steps between points
_CHECK_SCALE = 32  # of the loss, so that float16's gradients neither vanish nor overflow


@dataclass(frozen=True)
class Callbacks:
    progress: Progress = silent
    curve: Callable[[list[dict[str, float]]], None] = lambda history: None


class Loop:
    def __init__(self, objective: Objective, batches: BatchSource, settings: LoopSettings) -> None:
        self.objective, self.batches, self.settings = objective.to(batches.device).train(), batches, settings
        self.streams = objective.streams()
        self.state = TrainingState(objective, build_optimizer(objective, settings), torch.amp.GradScaler(enabled=False))
        self.meter = Meter()
        self.use_precision(half_precision(batches.device))

    def use_precision(self, dtype: torch.dtype | None) -> None:
        """None is float32."""
        self.dtype = dtype
        self.state.scaler = torch.amp.GradScaler(self.batches.device.type, enabled=dtype == torch.float16)
        # Older GPUs need loss scaling, whose bookkeeping runs in Python.
        records = self.objective.settings.cuda_graphs and dtype == torch.bfloat16
        self.graphed = GraphedUpdate(self.update, record_cuda_graph if records else None, self._replays_faithfully)

    @property
    def notices(self) -> list[str]:
        """Of the fast paths that it has given up."""
        said = []
        if self.state.needs_float32:
            said.append("Half precision strays from float32 on this GPU, so training runs in float32")
        if self.graphed.refusal:
            said.append(f"{self.graphed.refusal}, so it runs plainly")
        return [f"{text}, and slower. 'pacflow doctor' checks the GPU." for text in said]

    def run(
        self, checkpoint: StorePath, checkpoint_seconds: float, validate_every: int | None, callbacks: Callbacks
    ) -> None:
        """Train to the end, from the checkpoint if there is one. With validation, the best weights are kept."""
        state, steps = self.state, self.settings.steps
        if checkpoint.exists():
            state.restore(checkpoint)
            if state.needs_float32:
                self.use_precision(None)
        point_every = max(1, min(_LONGEST_GAP, steps // _CURVE_POINTS))
        saved = time.monotonic()
        while state.step < steps:
            self.step()
            callbacks.progress("training", state.step, steps)
            validating = validate_every and (state.step % validate_every == 0 or state.step == steps)
            saving = time.monotonic() - saved >= checkpoint_seconds and state.step < steps and process_group.rank() == 0
            if validating or saving or state.step % point_every == 0 or state.step == steps:
                point = self.meter.read(state.step) | {"learning_rate": state.optimizer.param_groups[0]["lr"].item()}
                if validating:
                    point["validation_accuracy"] = self._validate()
                    state.keep_if_best(point["validation_accuracy"])
                state.history.append(point)
                callbacks.curve(state.history)
                if saving:
                    self._require_finite_weights()
                    state.save(checkpoint)
                    saved = time.monotonic()
                self.meter = Meter()
        if state.best_weights:
            self.objective.load_state_dict(state.best_weights)
        self._require_finite_weights()

    def step(self) -> None:
        state, device = self.state, self.batches.device
        with torch.no_grad():
            if self.objective.before_step(state.step, self._sweep):
                self.graphed.forget()
        asked = time.perf_counter()
        batch = self.batches.batch(self.streams, state.step)
        self.meter.add_batch(sum(drawn.total for drawn in batch.values()), time.perf_counter() - asked)
        # Dropout too follows from the seed and the step.
        generator = torch.cuda.default_generators[device.index] if device.type == "cuda" else torch.default_generator
        generator.manual_seed(
            ((self.batches.seed * 0x9E3779B1 + state.step) * process_group.size() + process_group.rank()) % 2**32
        )
        set_rates(state.optimizer, self.objective.scheduled_step(state.step), self.settings)
        # Only at the start, since a trained model's gradients are mostly noise.
        if self.dtype and not state.step and not self._all_agree(lambda: self.against_float32(batch)):
            state.needs_float32 = True
            self.use_precision(None)
        for name, value in self.graphed(batch).items():
            self.meter.add(name, value)
        state.step += 1

    def update(self, batch: Batch) -> dict[str, Tensor]:
        """All of a step that runs on the device."""
        optimizer, scaler, logged = self.state.optimizer, self.state.scaler, dict[str, Tensor]()
        for phase in self.objective.phases():
            optimizer.zero_grad()
            logged |= self._backward(phase(batch), self.dtype, scaler.scale)
            process_group.average_gradients(self.objective)
            scaler.step(optimizer)
            scaler.update()
        return logged

    def against_float32(self, batch: Batch) -> Likeness:
        """Of the first update's gradients. It changes nothing."""
        objective, found = self.objective, []
        for dtype in self.dtype, None:
            with undone(objective, self.state.optimizer, self.batches.device), without_dropout(objective):
                objective.zero_grad()
                self._backward(objective.phases()[0](batch), dtype, lambda loss: _CHECK_SCALE * loss)
                found.append({name: each.grad for name, each in objective.named_parameters() if each.grad is not None})
        objective.zero_grad()
        return likeness(*found)

    def against_plain(self, recording: Recording, batch: Batch) -> Likeness:
        """Of what the two do to the weights. It changes nothing."""
        found = []
        for step in recording, lambda: self.update(batch):
            with undone(self.objective, self.state.optimizer, self.batches.device):
                found.append(change_by(step, self.objective))
        return likeness(*found)

    def _replays_faithfully(self, recording: Recording | None, batch: Batch) -> bool:
        if not (process_group.all_find(recording is not None, self.batches.device) and recording):
            return False
        return self._all_agree(lambda: self.against_plain(recording, batch))

    def _all_agree(self, compare: Callable[[], Likeness]) -> bool:
        agrees = True
        with suppress(torch.OutOfMemoryError):  # the plain way needs more, and is then no way out either
            agrees = compare().agrees
        return process_group.all_find(agrees, self.batches.device)

    def _backward(
        self, terms: Terms, dtype: torch.dtype | None, scale: Callable[[Tensor], Tensor]
    ) -> dict[str, Tensor]:
        logged: dict[str, Tensor] = {}
        while True:
            with mixed_precision(self.batches.device, dtype):
                term = next(terms, None)
            if term is None:
                return logged
            name, value = term
            logged[name] = value.detach()
            if value.requires_grad:
                scale(value).backward()

    @torch.no_grad()
    def _sweep(self, role: Role) -> tuple[Tensor, Tensor]:
        parts, labels = self.batches.sweep(role)
        self.objective.eval()
        with mixed_precision(self.batches.device, self.dtype):
            features = [self.objective.features(inputs).float() for inputs in parts]
        self.objective.train()
        return torch.cat(features) if features else labels.float(), labels

    @torch.no_grad()
    def _validate(self) -> float:
        features, labels = self._sweep("validation")
        return (self.objective.head(features).argmax(dim=1) == labels).float().mean().item()

    def _require_finite_weights(self) -> None:
        if not all(value.isfinite().all() for value in self.objective.state_dict().values()):
            raise RunError(f"Training diverged: weights are not finite at step {self.state.step:,}. Lower the rates.")
