"""The gate step."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from pacflow.config.settings import GateSettings
from pacflow.data.ledger import ModelFolder
from pacflow.data.snapshot import Snapshot
from pacflow.evaluation.gate import PROMOTIONS, Decision, decide
from pacflow.evaluation.summary import MEASURES, gate_metrics
from pacflow.registry import champions
from pacflow.registry.lookup import find_model
from pacflow.registry.versions import (
    DECISION,
    ESTIMATE_HIGH,
    ESTIMATE_LOW,
    LABELS,
    REASON,
    RUN,
    SNAPSHOT,
    Version,
    find_version,
)
from pacflow.runs.inference import inference, open_model
from pacflow.runs.step import Step, running
from pacflow.store import layout
from pacflow.store.home import open_path
from pacflow.tracking.webhook import notify

if TYPE_CHECKING:
    from pacflow.models.inference import Inference

_TITLES = {
    "first": "Version {new} is the champion.",
    "verified": "Version {new} replaces version {old} as the champion.",
    "favoured": "Version {new} replaces version {old} as the champion, on evidence other than the holdout.",
    "unverified": "Version {new} replaces version {old} as the champion, unverified.",
    "waiting": "Version {old} stays the champion; version {new} waits for a person ('pacflow promote').",
    "rejected": "Version {old} stays the champion; version {new} is rejected.",
    "unchanged": "Version {new} is the champion already.",
}


def gate(run: str, snapshot: str, baseline: str, registration: str, metrics: dict[str, float]) -> str:
    with running(run, "gate") as step:
        record = step.run.decision
        if not record.exists():  # a retried step does not decide again
            data = Snapshot.load(open_path(snapshot), with_answers=True)
            name, number = step.run.plan.settings.name, open_path(registration).read_json()["number"]
            with champions.champion_lock(step.run.store, name):
                record.write_json(_decide(step, data, find_version(name, number), baseline))
        found = record.read_json()
        metrics.update(gate_metrics(found, has_accuracy=True))
        step.status.note = found["decision"]
        return record.uri


def _decide(step: Step, data: Snapshot, version: Version, baseline: str) -> dict[str, Any]:
    champion = champions.champion(version.name)
    compared: dict[str, Any] = {"drift": None, "today": None}
    open_version = cache(lambda uri: inference(step, find_model(uri)))  # only if needed, since it may be a download
    holdout = _on_holdout(data, open_version(version.uri), open_model(step, baseline)) if data.of("holdout") else None
    if champion is None:
        decision = Decision("first", "There was none before it.")
    elif champion.number == version.number:
        decision = Decision("unchanged", "This run gave the same model again.")
    else:
        decision, compared = _challenge(step, data, champion, version, open_version)
    if step.run.start and not (compared["today"] and step.run.about.kind == "retrain"):
        compared["today"] = _against_start(step, data, inference(step, step.run.start), open_version(version.uri))
    title = _TITLES[decision.outcome].format(new=version.number, old=champion and champion.number)

    if decision.outcome != "unchanged" and version.tags.get(DECISION) != champions.ROLLED_BACK:
        version.tag({DECISION: decision.outcome, REASON: decision.reason})
        promoted = decision.outcome in PROMOTIONS
        (champions.set_champion if promoted else champions.keep_as_challenger)(version)
        text = f"{version.name}: {title} {decision.reason}"
        notify("promoted" if promoted else decision.outcome, text, name=version.name, model_uri=version.uri)
    return {
        "decision": decision.outcome,
        "title": title,
        "reason": decision.reason,
        "is_champion": decision.outcome in (*PROMOTIONS, "unchanged"),
        "against": champion and champion.number,
        "holdout": holdout,
        **compared,
    }


def _challenge(
    step: Step, data: Snapshot, champion: Version, version: Version, open_version: Callable[[str], Inference]
) -> tuple[Decision, dict[str, Any]]:
    from pacflow.evaluation.drift import measure_drift
    from pacflow.evaluation.gate_evidence import Rivals

    store, serving = step.run.store, open_version(champion.uri)
    saved = layout.snapshot(store, champion.tags.get(SNAPSHOT, "unknown"))
    before = Snapshot.load(saved, with_answers=True) if layout.is_whole(saved) else None
    rivals = Rivals(store, data, before, serving, open_version(version.uri))
    low, high = float(version.tags.get(ESTIMATE_LOW, 0)), float(champion.tags.get(ESTIMATE_HIGH, 1))
    policy = GateSettings(**ModelFolder(store, version.name).policy().get("gate", {}))  # as it is by now
    decision = decide(replace(rivals.evidence(), estimated_low=low, estimated_high=high), policy)
    undone = champions.last_rollback(version.name)
    has_moved_on = undone and decision.outcome == "verified" and undone.tags.get(LABELS) != version.tags[LABELS]
    if version.tags.get(DECISION) == champions.ROLLED_BACK:
        decision = Decision("rejected", "A person rolled this very model back.")
    elif undone and decision.outcome in PROMOTIONS and not has_moved_on:
        reason = f"A person rolled version {undone.number} back, and this one may share its fault."
        decision = Decision("waiting", f"{reason} {decision.reason}")
    drift = before and measure_drift(store, data, before, serving)
    today = {"name": f"version {champion.number}", "is_own": RUN not in champion.tags, **rivals.on_scored_images()}
    return decision, {"drift": drift, "today": today}


def _against_start(step: Step, data: Snapshot, start: Inference, model: Inference) -> dict[str, Any]:
    from pacflow.evaluation.gate_evidence import Rivals

    rivals = Rivals(step.run.store, data, None, start, model)
    return {"name": step.run.plan.settings.start.model, "is_own": True, **rivals.on_scored_images()}


def _on_holdout(data: Snapshot, model: Inference, baseline: Inference) -> dict[str, float]:
    from pacflow.evaluation.metrics import score

    images, labels = data.images("holdout"), np.array(data.numbers(data.of("holdout")))
    own, base = (score(each.probabilities(images), labels) for each in (model, baseline))
    found = {measure: getattr(own, measure) for measure in ("images", *MEASURES)}
    return found | {"baseline_accuracy": base.accuracy, "gain": own.accuracy - base.accuracy}
