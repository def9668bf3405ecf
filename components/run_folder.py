"""A run's folder in the store: what was asked for, what was decided, and how far each step is."""

import time
import uuid
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Literal, Self

from pacflow.config.request import Tree
from pacflow.config.settings import Settings
from pacflow.data.store import Place
from pacflow.storage.home import open_place
from pacflow.tracking.runs import TrackedRun

FORMAT = 1
STEPS = (
    "configure",
    "prepare",
    "baseline",
    "pretrain",
    "train",
    "finetune",
    "evaluate",
    "analyze",
    "register",
    "report",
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


@dataclass(frozen=True)
class Plan:
    settings: Settings
    recipe: str
    weights_key: str
    tracked: TrackedRun


class RunFolder:
    def __init__(self, uri: str) -> None:
        self.place = open_place(uri)
        self.store = open_place(uri.rpartition("/runs/")[0])

    @classmethod
    def create(cls, store: Place, request: Tree) -> Self:
        run = cls((store / "runs" / f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}").uri)
        (run.place / "request.json").write_json(request)
        return run

    def request(self) -> Tree:
        return (self.place / "request.json").read_json()

    def has_plan(self) -> bool:
        return (self.place / "plan.json").exists()

    def save_plan(self, plan: Plan) -> None:
        (self.place / "plan.json").write_json(asdict(plan) | {"settings": plan.settings.model_dump(), "format": FORMAT})

    @cached_property
    def plan(self) -> Plan:
        saved = (self.place / "plan.json").read_json()
        settings = Settings.model_validate(saved["settings"])
        return Plan(settings, saved["recipe"], saved["weights_key"], TrackedRun(**saved["tracked"]))

    def save_status(self, step: str, status: StepStatus) -> None:
        (self.place / "steps" / f"{step}.json").write_json(asdict(status))

    def statuses(self) -> dict[str, StepStatus]:
        """Of the steps that have started, in the pipeline's order."""
        files = {file.name.removesuffix(".json"): file for file in (self.place / "steps").walk()}
        return {step: StepStatus(**files[step].read_json()) for step in STEPS if step in files}
