"""The candidates of a run: the steps that train each, and the settings and labels that a step trains with."""

from typing import Any

from pacflow.config.settings import Settings
from pacflow.models.starting import starting_key
from pacflow.runs.record import RunRecord

STEPS_OF = {
    "baseline": ("baseline",),
    "adapted": ("pretrain", "train", "finetune"),
    "network": ("net-pretrain", "network", "replica", "network-2", "replica-2"),
}


def candidate_settings(settings: Settings, candidate: str) -> Settings:
    return {"baseline": settings.baseline(), "adapted": settings, "network": settings.of_network()}[candidate]


def best_adapted(run: RunRecord) -> str:
    """The candidate that is set against the baseline."""
    return run.summary_of("choose").get("best_adapted", "adapted")


def step_settings(run: RunRecord, step: str) -> Settings:
    candidate = next(name for name, steps in STEPS_OF.items() if step in steps)
    settings = candidate_settings(run.plan.settings, candidate)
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


def trains_network(run: RunRecord) -> bool:
    return run.plan.settings.network.enabled and run.plan.continued in ("", "network")
