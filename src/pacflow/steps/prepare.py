"""The prepare step."""

from dataclasses import asdict, replace
from typing import Any

from pacflow.data import preparation
from pacflow.data.inputs import DataReport
from pacflow.data.ledger import ModelFolder
from pacflow.runs.record import RunRecord
from pacflow.runs.step import running
from pacflow.store.path import StorePath


def prepare(run: str, counts: dict[str, int]) -> str:
    with running(run, "prepare") as step:
        store, plan, found = step.run.store, step.run.plan, DataReport.from_dict(step.run.listing.read_json())
        ledger = None if step.run.about.kind == "cell" else ModelFolder(store, plan.settings.name).ledger()
        earlier = RunRecord.named(store, plan.champion_run or "none").summary_of("prepare").get("intensity_range", ())
        snapshot, summary, decoded = preparation.prepare(
            store, found, plan.settings, step.progress, ledger, earlier_range=earlier
        )
        if summary.intensity_range:
            data = plan.settings.data.model_copy(update={"intensity_range": summary.intensity_range})
            step.run.save_plan(replace(plan, settings=plan.settings.model_copy(update={"data": data})))
            plan.tracked.log_settings({"data.intensity_range": summary.intensity_range})

        def make(place: StorePath) -> dict[str, Any]:
            snapshot.save(place)
            return asdict(summary)

        result = step.result("prepare", [snapshot.classes, snapshot.entries, asdict(summary)], make)
        if decoded:
            step.status.state = "done"
        roles = ", ".join(f"{count:,} {role}" for role, count in summary.counts.items() if count)
        step.status.note = f"{len(snapshot.classes)} classes; {roles}; {decoded:,} decoded"
        step.status.notices = summary.notices
        counts.update(summary.counts)
        return result.uri
