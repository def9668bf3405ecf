"""A name's versions side by side."""

import json
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import quote

from pacflow.registry.versions import DECISION, REASON, RUN, RUN_ID, SNAPSHOT, aliases, newest_versions, version_if_any
from pacflow.tracking.connection import unless_missing

_METRICS = ("accuracy", "accuracy_low", "accuracy_high", "gain", "bhattacharyya/adapted", "seconds")


@dataclass(frozen=True)
class Row:
    version: int
    alias: str
    created: str
    snapshot: str
    method: str
    backbone: str
    accuracy: float | None
    accuracy_low: float | None
    accuracy_high: float | None
    gain: float | None
    bhattacharyya: float | None
    seconds: float | None
    accuracy_on: str
    decision: str
    reason: str
    run: str
    run_id: str
    experiment_id: str


def history(name: str, count: int) -> list[Row]:
    """The newest versions, and any older one that has an alias; oldest first."""
    versions, named = {version.number: version for version in newest_versions(name, count)}, aliases(name)
    versions |= {
        number: found for number in set(named.values()) - set(versions) if (found := version_if_any(name, number))
    }
    rows = []
    for number, version in sorted(versions.items()):
        tags, run_id = version.tags, version.tags[RUN_ID]
        run = unless_missing(lambda client, run_id=run_id: client.get_run(run_id)) if run_id else None  # type: ignore[misc]
        accuracy, low, high, gain, separation, seconds = (
            run.data.metrics.get(key) if run else None for key in _METRICS
        )
        rows.append(
            Row(
                number,
                ", ".join(alias for alias, held in named.items() if held == number),
                f"{datetime.fromtimestamp(version.created):%Y-%m-%d %H:%M}",
                tags.get(SNAPSHOT, "")[:8],
                tags.get("method", ""),
                tags.get("backbone", ""),
                *(accuracy, low, high, gain, separation, seconds),
                run.data.tags.get("pacflow.accuracy_on", "") if run else "",
                *(tags.get(DECISION, ""), tags.get(REASON, ""), tags.get(RUN, ""), run_id),
                run.info.experiment_id if run else "",
            )
        )
    return rows


def comparison_path(rows: list[Row]) -> str:
    """Of the same comparison, below the address of MLflow's pages."""
    logged = [row for row in rows if row.experiment_id]
    runs, experiments = [row.run_id for row in logged], sorted({row.experiment_id for row in logged})
    compact = (quote(json.dumps(names, separators=(",", ":"))) for names in (runs, experiments))
    return "/#/compare-runs?runs={}&experiments={}".format(*compact)
