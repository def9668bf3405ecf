"""The prepare step."""

from dataclasses import asdict
from typing import Any

from pacflow.data import preparation
from pacflow.data.inputs import DataReport
from pacflow.data.ledger import ModelFolder
from pacflow.runs.step import running
from pacflow.store.path import StorePath

VERSION = 1


def prepare(run: str, counts: dict[str, int]) -> str:
    with running(run, "prepare") as step:
        store, settings, found = (
            step.run.store,
            step.run.plan.settings,
            DataReport.from_dict(step.run.listing.read_json()),
        )
        model = None if step.run.about.kind == "cell" else ModelFolder(store, settings.name)
        snapshot, summary, decoded = preparation.prepare(store, found, settings, step.progress, model)

        def make(place: StorePath) -> dict[str, Any]:
            snapshot.save(place)
            return asdict(summary)

        result = step.result("prepare", [VERSION, snapshot.classes, snapshot.entries, asdict(summary)], make)
        if decoded:
            step.status.state = "done"
        roles = ", ".join(f"{count:,} {role}" for role, count in summary.counts.items() if count)
        step.status.note = f"{len(snapshot.classes)} classes; {roles}; {decoded:,} decoded"
        step.status.notices = summary.notices
        counts.update(summary.counts)
        return result.uri
