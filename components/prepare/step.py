from dataclasses import asdict
from typing import Any

from kfp.dsl import Metrics

from pacflow.components.running import running
from pacflow.data import preparation
from pacflow.data.store import Place
from pacflow.data.survey import Survey
from pacflow.storage.home import open_place

VERSION = 1


def prepare(run: str, listing: str, counts: Metrics) -> str:
    with running(run, "prepare") as step:
        found = Survey.from_dict(open_place(listing).read_json())
        snapshot, summary, decoded = preparation.prepare(step.run.store, found, step.run.plan.settings, step.progress)

        def make(place: Place) -> dict[str, Any]:
            snapshot.save(place)
            return asdict(summary)

        result = step.result("prepare", [VERSION, snapshot.classes, snapshot.entries, asdict(summary)], make)
        if decoded:
            step.status.state = "done"
        roles = ", ".join(f"{count:,} {role}" for role, count in summary.counts.items() if count)
        step.status.note = f"{len(snapshot.classes)} classes; {roles}; {decoded:,} decoded"
        step.status.notices = summary.notices
        counts.metadata.update(summary.counts)
        return result.uri
