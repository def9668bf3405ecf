"""The candidates of a run: the steps that train each, and the settings and labels that a step trains with."""

import math
from typing import Any

from pacflow.config.settings import Settings
from pacflow.models.starting import starting_key
from pacflow.runs.record import RunRecord

STEPS_OF = {
    "baseline": ("baseline",),
    "adapted": ("pretrain", "train", "finetune"),
    "network": ("net-pretrain", "network", "replica", "network-2", "replica-2"),
    "own": ("own", "own-replica"),
    "student": ("teach",),
}


def candidate_settings(run: RunRecord, candidate: str) -> Settings:
    settings = run.plan.settings
    if run.start and candidate in ("own", "student"):
        spec, start = run.start.spec.backbone, settings.start
        steps = start.steps if candidate == "own" else start.teaching_steps
        return settings.of_own(spec.architecture, spec.image_size, spec.stored_size, steps)
    return {"baseline": settings.baseline(), "adapted": settings, "network": settings.of_network()}[candidate]


def weighed(run: RunRecord) -> dict[str, Any]:
    """The candidates with their estimates, in a run that has them."""
    found = run.summary_of("choose") | run.summary_of("teach").get("weighed", {})
    return {key: value for key, value in found.items() if key != "compared_on"}


def best_adapted(run: RunRecord) -> str:
    """The candidate that is set against the baseline."""
    return weighed(run).get("best_adapted", "adapted")


def step_settings(run: RunRecord, step: str) -> Settings:
    candidate = next(name for name, steps in STEPS_OF.items() if step in steps)
    settings = candidate_settings(run, candidate)
    if step == "own-replica" or (step == "replica" and run.plan.continued):  # each starts from a trained network
        settings = settings.model_copy(
            update={"train": settings.train.model_copy(update={"steps": math.ceil(settings.train.steps / 2)})}
        )
    if step == "own-replica":
        return settings.model_copy(update={"seed": settings.seed + 1})
    if candidate != "network":
        return settings
    # A replica differs by its seed, and a second stage must not see the first one's batches again.
    changes: dict[str, Any] = {"seed": settings.seed + STEPS_OF["network"].index(step)}
    if step.endswith("-2"):
        changes["train"] = settings.train.model_copy(update={"steps": further_steps(run, step)})
    return settings.model_copy(update=changes)


def further_steps(run: RunRecord, step: str) -> int:
    return run.summary_of("shortlist").get("further_steps", {}).get(step.removesuffix("-2"), 0)


def weights_key(run: RunRecord, settings: Settings) -> str:
    """Names the starting weights of the candidate that has these settings."""
    if settings.model == run.plan.settings.model:
        return run.plan.weights_key
    return starting_key(run.store.files, run.plan.settings.of_network())


def trains_own(run: RunRecord) -> bool:
    return bool(run.start and run.start.spec.is_trainable)


def trains_network(run: RunRecord) -> bool:
    return run.plan.settings.network.enabled and run.plan.continued in ("", "network")
