"""A run's folder in the store: what was asked for, what was decided, how far each step is, and how it ended."""

import time
import uuid
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Literal, Self

from pacflow.config.request import SettingsDict
from pacflow.config.settings import Settings
from pacflow.store.home import open_path
from pacflow.store.path import StorePath
from pacflow.tracking.runs import TrackedRun

FORMAT = 2
Kind = Literal["run", "retrain", "study", "cell"]
_TRIALS = ("baseline", "pretrain", "train", "net-pretrain", "network", "replica")
_SECOND_STAGES = ("finetune", "network-2", "replica-2")
TRAINING_STEPS = (*_TRIALS, *_SECOND_STAGES)
STEPS = (
    *("configure", "prepare", "inspect", *_TRIALS, "shortlist", *_SECOND_STAGES, "choose", "evaluate", "analyze"),
    *("register", "gate", "report", "tidy", "record", "summarize"),
)


@dataclass
class StepStatus:
    state: Literal["running", "done", "reused", "skipped", "failed"] = "running"
    note: str = ""  # what it is doing, what came of it, or why it failed
    notices: list[str] = field(default_factory=list)
    done: int = 0
    total: int = 0
    seconds: float = 0.0
    seconds_left: float | None = None
    user_error: bool = False
    result: str = ""  # its folder, below the store
    curve: list[dict[str, float]] = field(default_factory=list)  # thinned out, to be watched


@dataclass(frozen=True)
class About:
    kind: Kind
    name: str
    started: float
    job: str = ""  # Kubeflow's name for the run


@dataclass(frozen=True)
class Plan:
    settings: Settings
    recipe: str
    weights_key: str
    tracked: TrackedRun
    request: SettingsDict  # with all that it inherited
    champion_run: str = ""  # whose work it may build on
    undecided: list[str] = field(default_factory=list)  # the settings that the inspect step fills in
    continued: str = ""  # the champion's candidate, while the data are too little changed to try the others again
    format: int = FORMAT


@dataclass(frozen=True)
class Ending:
    status: Literal["FINISHED", "UNCHANGED", "FAILED", "KILLED"]
    message: str
    step: str = ""  # the one that failed
    user_error: bool = False
    at: float = field(default_factory=time.time)


class RunRecord:
    def __init__(self, uri: str) -> None:
        self.place = open_path(uri)
        self.store, self.id = open_path(uri.rpartition("/runs/")[0]), self.place.name
        self.marker = self.store / "active" / self.id  # exists until both the store and MLflow know how it ended
        self.listing, self.outcome = self.place / "listing.json", self.place / "outcome.json"
        self.cancellation = self.place / "cancelled"
        self._statuses: dict[str, tuple[str, StepStatus]] = {}

    @classmethod
    def named(cls, store: StorePath, name: str) -> Self:
        return cls((store / "runs" / name).uri)

    @classmethod
    def create(cls, store: StorePath, request: SettingsDict, kind: Kind = "run", job: str = "") -> Self:
        now = time.time()
        moment = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime(now))}-{int(now % 1 * 256):02x}"
        run = cls.named(store, f"{moment}{uuid.uuid4().hex[:6]}")  # so names sort by time
        (run.place / "request.json").write_json(request)
        (run.place / "about.json").write_json(asdict(About(kind, str(request.get("name", "pacflow")), now, job)))
        if kind != "cell":  # its study answers for it
            run.marker.write(b"")
        if job:
            (store / "jobs" / job).write_json(run.id)
        return run

    @classmethod
    def of_job(cls, store: StorePath, job: str) -> Self | None:
        """`job` is a run's own name, or Kubeflow's for it."""
        run = cls.named(store, (store / "jobs" / job).read_json_or(job))
        return run if (run.place / "request.json").exists() else None

    @cached_property
    def about(self) -> About:
        return About(**(self.place / "about.json").read_json_or({"kind": "run", "name": "", "started": 0}))

    @property
    def report(self) -> StorePath:
        return self.place / ("table.html" if self.about.kind == "study" else "report.html")

    def request(self) -> SettingsDict:
        return (self.place / "request.json").read_json()

    def cells(self) -> list[dict[str, Any]]:
        """A study's: the labels, the seed and the run of each."""
        return (self.place / "cells.json").read_json_or([])

    def has_plan(self) -> bool:
        return (self.place / "plan.json").exists()

    def save_plan(self, plan: Plan) -> None:
        (self.place / "plan.json").write_json(asdict(plan) | {"settings": plan.settings.model_dump()})
        self.plan = plan

    @cached_property
    def plan(self) -> Plan:
        saved = (self.place / "plan.json").read_json()
        parsed = {"settings": Settings.model_validate(saved["settings"]), "tracked": TrackedRun(**saved["tracked"])}
        return Plan(**{"request": {}} | saved | parsed)

    def save_status(self, step: str, status: StepStatus) -> None:
        (self.place / "steps" / f"{step}.json").write_json(asdict(status))

    def statuses(self) -> dict[str, StepStatus]:
        """Of the steps that have started, in the pipeline's order."""
        files = {file.uri.rpartition("/")[2]: file for file in self.place.files.walk(f"{self.place.uri}/steps")}
        for step in STEPS:  # a watcher asks twice a second, so only changed files are read
            if (file := files.get(f"{step}.json")) and self._statuses.get(step, ("",))[0] != file.stamp:
                self._statuses[step] = file.stamp, StepStatus(**open_path(file.uri).read_json())
        return {step: self._statuses[step][1] for step in STEPS if step in self._statuses}

    def ending(self) -> Ending | None:
        saved = (self.place / "ending.json").read_json_or(None)
        return Ending(**saved) if saved else None

    def save_ending(self, ending: Ending) -> None:
        (self.place / "ending.json").write_json(asdict(ending))
