"""From --minutes to the network's steps, by timing a few of them."""

import time

from pacflow.config.auto import shared_steps
from pacflow.config.settings import Settings
from pacflow.data.snapshot import Snapshot
from pacflow.models.starting import starting_backbone
from pacflow.runs.candidates import weights_key
from pacflow.runs.step import Step
from pacflow.store import layout

_OTHER_SECONDS, _OTHER_SECONDS_AN_IMAGE = 35, 0.006  # the adapters, scoring, registering and the report
_WARM_UP, _TIMED = 5, 10


def steps_within_minutes(step: Step, data: Snapshot, settings: Settings) -> dict[str, int]:
    from pacflow.models.features import FeatureCache
    from pacflow.models.hardware import choose_device
    from pacflow.training.fitting import Fitting
    from pacflow.training.loop import Callbacks

    store, network = step.run.store, settings.of_network()
    if settings.model.frozen:  # the other long job, which later steps then find done
        spec = starting_backbone(store, settings, step.run.plan.weights_key)
        weights, device = layout.backbone(store, spec.weights_key), choose_device(1 if settings.gpus else 0)
        FeatureCache(store, spec, weights, device, step.progress).features([entry.image for entry in data.entries])

    network = network.model_copy(update={"gpus": min(1, settings.gpus or 0)})
    start = starting_backbone(store, network, weights_key(step.run, network))
    loop, _, _ = Fitting(store, network, data, "train", start).assemble(Callbacks())
    for steps in _WARM_UP, _TIMED:
        began = time.perf_counter()
        for _ in range(steps):
            loop.step()
        loop.meter.read(steps)  # which waits for a GPU
    seconds_a_step = (time.perf_counter() - began) / _TIMED
    excluded = sum(status.seconds for name, status in step.run.statuses().items() if name != step.name) + step.seconds
    left = 60 * (settings.minutes or 0) - excluded - _OTHER_SECONDS - _OTHER_SECONDS_AN_IMAGE * len(data.entries)
    return shared_steps(left / seconds_a_step)
