"""A name's versions side by side."""

import json
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple
from urllib.parse import quote

from pacflow.data.snapshot import Snapshot
from pacflow.registry.champions import earlier_champions
from pacflow.registry.versions import (
    CHAMPION,
    DECISION,
    REASON,
    RUN,
    RUN_ID,
    SNAPSHOT,
    Version,
    find_version,
    newest_versions,
    no_such_model,
    registered_model,
    version_if_any,
)
from pacflow.store import layout
from pacflow.store.home import open_store
from pacflow.tracking.connection import tracking_uri, unless_missing

_FINISHED: dict[tuple[str, str], Any] = {}  # MLflow's runs, which no longer change, for a page that shows them often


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
    estimate: float | None
    estimate_low: float | None
    estimate_high: float | None
    labels: float | None  # target images that it learnt with a label
    drift: float | None  # how many times as far its new images lay from the champion's as those from each other


class History(NamedTuple):
    rows: list[Row]  # the oldest first
    versions: list[Version]  # of those rows
    champion: int  # 0 for none
    earlier_champions: list[int]


def history(name: str, count: int) -> History:
    """The newest versions, and any older one that has an alias. MLflow is asked as seldom as it can be."""
    if (model := registered_model(name)) is None:
        raise no_such_model(name)
    versions = {version.number: version for version in newest_versions(name, count)}
    named = {alias: int(number) for alias, number in model.aliases.items()}
    for number in set(named.values()) - set(versions):
        versions[number] = version_if_any(name, number) or find_version(name, number)
    ordered = [versions[number] for number in sorted(versions)]
    rows = [_row(version, named, _run(tracking_uri(), version.tags[RUN_ID])) for version in ordered]
    return History(rows, ordered, named.get(CHAMPION, 0), earlier_champions(name, model))


def _run(server: str, run_id: str) -> Any:
    if (run := _FINISHED.get((server, run_id))) is None and run_id:
        run = unless_missing(lambda client: client.get_run(run_id))
        if run and run.info.status == "FINISHED":
            _FINISHED[server, run_id] = run
    return run


def _row(version: Version, named: dict[str, int], run: Any) -> Row:
    tags = version.tags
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
        **{name: metrics.get(name) for name in ("estimate", "estimate_low", "estimate_high")},
        labels=metrics.get("images/labeled"),
        drift=metrics.get("drift/distance_ratio"),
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
