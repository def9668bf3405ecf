"""A run's record: what was asked for, what was decided, how far each step is, and how it ended.

Only this module names the files of a run's folder, and only `transitions` changes its state.
"""

import time
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Literal, Self

from pacflow.config.request import SettingsDict
from pacflow.config.schema import settings_class
from pacflow.config.settings import Settings
from pacflow.data.ledger import ModelFolder
from pacflow.models.stored import StoredModel
from pacflow.store import layout
from pacflow.store.home import open_path
from pacflow.store.path import StorePath
from pacflow.tracking.runs import TrackedRun

FORMAT = 2
Kind = Literal["run", "retrain", "study", "cell"]
State = Literal["queued", "running", "finished", "no new data", "failed", "stopped"]
_TRIALS = ("baseline", "pretrain", "train", "net-pretrain", "network", "replica", "own", "own-replica")
_SECOND_STAGES = ("finetune", "network-2", "replica-2")
TRAINING_STEPS = (*_TRIALS, *_SECOND_STAGES, "teach")
STEPS = (
    *("configure", "prepare", "inspect", *_TRIALS, "shortlist", *_SECOND_STAGES, "choose", "teach", "evaluate"),
    *("analyze", "register", "gate", "report", "tidy", "record", "summarize"),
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
    start: str = ""  # the key of the store's copy of the user's own model
    format: int = FORMAT


@dataclass(frozen=True)
class Ending:
    status: Literal["FINISHED", "UNCHANGED", "FAILED", "KILLED"]
    message: str
    step: str = ""  # the one that failed
    user_error: bool = False
    at: float = field(default_factory=time.time)


_STATES: dict[str, State] = {
    "FINISHED": "finished",
    "UNCHANGED": "no new data",
    "FAILED": "failed",
    "KILLED": "stopped",
}


class RunRecord:
    def __init__(self, uri: str) -> None:
        self.place = open_path(uri)
        self.store, self.id = open_path(uri.rsplit("/", 2)[0]), self.place.name
        self.marker = layout.active(self.store) / self.id
        self.listing, self.outcome = self.place / "listing.json", self.place / "outcome.json"
        self.registration, self.decision = self.place / "registration.json", self.place / "gate.json"
        self.stop_request, self.study_table = self.place / "cancelled", self.place / "table.md"
        self.began = self.place / "began.json"  # when its turn came, if it had to wait for one
        self.past_stopping = self.place / "registering"
        self._request, self._about, self._plan, self._cells, self._ending = (
            self.place / f"{name}.json" for name in ("request", "about", "plan", "cells", "ending")
        )
        self._statuses: dict[str, tuple[str, StepStatus]] = {}

    @classmethod
    def named(cls, store: StorePath, name: str) -> Self:
        return cls((layout.runs(store) / name).uri)

    @classmethod
    def every(cls, store: StorePath) -> list[Self]:
        """The oldest first."""
        return [cls(folder.uri) for folder in layout.runs(store).children()]

    @classmethod
    def last_of(cls, store: StorePath, name: str) -> Self:
        """The name's last finished run. If it has had none, the record is empty."""
        return cls.named(store, ModelFolder(store, name).latest.read_json_or({}).get("run", "unknown"))

    @classmethod
    def of_job(cls, store: StorePath, job: str) -> Self | None:
        """`job` is a run's own name, or Kubeflow's for it."""
        run = cls.named(store, layout.job(store, job).read_json_or(job))
        return run if run._request.exists() else None

    def state(self) -> State:
        return _STATES[ending.status] if (ending := self.ending()) else "running" if self.statuses() else "queued"

    @cached_property
    def about(self) -> About:
        return About(**self._about.read_json_or({"kind": "run", "name": "", "started": 0}))

    @property
    def report(self) -> StorePath:
        return self.place / ("table.html" if self.about.kind == "study" else "report.html")

    def workers(self, step: str) -> StorePath:
        """Where a step's processes under torchrun leave their result or their error."""
        return self.place / "workers" / step

    def request(self) -> SettingsDict:
        return self._request.read_json()

    def save_request(self, request: SettingsDict, about: About) -> None:
        self._request.write_json(request)
        self._about.write_json(asdict(about))

    def cells(self) -> list[dict[str, Any]]:
        """A study's: the labels, the seed and the run of each."""
        return self._cells.read_json_or([])

    def save_cells(self, cells: list[dict[str, Any]]) -> None:
        self._cells.write_json(cells)

    def has_plan(self) -> bool:
        return self._plan.exists()

    def save_plan(self, plan: Plan) -> None:
        self._plan.write_json(asdict(plan) | {"settings": plan.settings.model_dump()})
        self.plan = plan

    @cached_property
    def plan(self) -> Plan:
        saved = self._plan.read_json()
        parsed = {
            "settings": settings_class(saved["settings"]).model_validate(saved["settings"]),
            "tracked": TrackedRun(**saved["tracked"]),
        }
        return Plan(**{"request": {}} | saved | parsed)

    @cached_property
    def start(self) -> StoredModel | None:
        """The user's own model."""
        return StoredModel.open(self.store, layout.start(self.store, self.plan.start)) if self.plan.start else None

    def save_status(self, step: str, status: StepStatus) -> None:
        (self.place / "steps" / f"{step}.json").write_json(asdict(status))

    def statuses(self) -> dict[str, StepStatus]:
        """Of the steps that have started, in the pipeline's order."""
        files = {file.uri.rpartition("/")[2]: file for file in self.place.files.walk(f"{self.place.uri}/steps")}
        for step in STEPS:  # a watcher asks twice a second, so only changed files are read
            if (file := files.get(f"{step}.json")) and self._statuses.get(step, ("",))[0] != file.stamp:
                self._statuses[step] = file.stamp, StepStatus(**open_path(file.uri).read_json())
        return {step: self._statuses[step][1] for step in STEPS if step in self._statuses}

    def results(self) -> dict[str, StorePath]:
        """By step, those that it made or reused. A clean-up may have removed them since."""
        return {step: self.store / status.result for step, status in self.statuses().items() if status.result}

    def result_of(self, *steps: str) -> StorePath | None:
        """Of the first of these steps whose result is still there."""
        results = self.results()
        return next((results[step] for step in steps if step in results and layout.is_whole(results[step])), None)

    def summary_of(self, *steps: str) -> dict[str, Any]:
        """What that result says, or nothing."""
        return layout.read_summary(result) if (result := self.result_of(*steps)) else {}

    def ending(self) -> Ending | None:
        saved = self._ending.read_json_or(None)
        return Ending(**saved) if saved else None

    def save_ending(self, ending: Ending | None) -> None:
        self._ending.write_json(ending and asdict(ending))
