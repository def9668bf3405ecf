"""A name's versions side by side."""

import json
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import quote

from pacflow.data.snapshot import Snapshot
from pacflow.registry.versions import (
    DECISION,
    REASON,
    RUN,
    RUN_ID,
    SNAPSHOT,
    Version,
    aliases,
    find_version,
    newest_versions,
)
from pacflow.store import layout
from pacflow.store.home import open_store
from pacflow.tracking.connection import unless_missing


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
    for number in set(named.values()) - set(versions):
        versions[number] = find_version(name, number)
    return [_row(versions[number], named) for number in sorted(versions)]


def _row(version: Version, named: dict[str, int]) -> Row:
    tags = version.tags
    run = unless_missing(lambda client: client.get_run(tags[RUN_ID])) if tags[RUN_ID] else None
    metrics = run.data.metrics if run else {}
    return Row(
        version=version.number,
        alias=", ".join(alias for alias, number in named.items() if number == version.number),
        created=f"{datetime.fromtimestamp(version.created):%Y-%m-%d %H:%M}",
        snapshot=tags.get(SNAPSHOT, "")[:8],
        method=tags.get("method", ""),
        backbone=tags.get("backbone", ""),
        **{name: metrics.get(name) for name in ("accuracy", "accuracy_low", "accuracy_high", "gain", "seconds")},
        bhattacharyya=metrics.get("bhattacharyya/adapted"),
        accuracy_on=run.data.tags.get("pacflow.accuracy_on", "") if run else "",
        decision=tags.get(DECISION, ""),
        reason=tags.get(REASON, ""),
        run=tags.get(RUN, ""),
        run_id=tags[RUN_ID],
        experiment_id=run.info.experiment_id if run else "",
    )


def snapshots_of(versions: list[Version]) -> list[Snapshot]:
    """Those that the store has. An imported version has none."""
    places = dict.fromkeys(layout.snapshot(open_store(), version.tags.get(SNAPSHOT, "none")) for version in versions)
    return [Snapshot.load(place) for place in places if layout.is_whole(place)]


def comparison_path(rows: list[Row]) -> str:
    """Of the same comparison, below the address of MLflow's pages."""
    logged = [row for row in rows if row.experiment_id]
    runs, experiments = [row.run_id for row in logged], sorted({row.experiment_id for row in logged})
    compact = (quote(json.dumps(names, separators=(",", ":"))) for names in (runs, experiments))
    return "/#/compare-runs?runs={}&experiments={}".format(*compact)
