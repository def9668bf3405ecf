"""The teach step."""

from dataclasses import asdict
from typing import Any

from pacflow.data.folds import for_student
from pacflow.data.snapshot import TRAINING_ROLES, Snapshot
from pacflow.evaluation.summary import CANDIDATE_TITLES
from pacflow.runs.inference import open_model
from pacflow.runs.record import RunRecord
from pacflow.runs.step import Step, keys, read_result, running
from pacflow.runs.training_job import Job
from pacflow.store.home import open_path


def teach(run: str, snapshot: str, baseline: str, adapted: str, own: str) -> str:
    if not RunRecord(run).plan.settings.start.keep_architecture:
        return adapted
    with running(run, "teach") as step:
        found = step.run.summary_of("choose")
        if (best := found["best"]) == "own":
            step.status.state, step.status.note = "skipped", "your own network is the best candidate"
            return own
        data, teacher = Snapshot.load(open_path(snapshot)), baseline if best == "baseline" else adapted
        job = Job("train", snapshot, own, continues=True, teacher=teacher)
        ingredients = ["distillation", keys(teacher), data.digest(*TRAINING_ROLES, "validation"), found["candidates"]]
        student = job.result(step, ingredients, lambda output: _weigh(step, data, found, teacher, output.uri)).uri
        agreement = read_result(student)["agreement"]
        step.status.note = f"it agrees with the {CANDIDATE_TITLES[best].lower()} on {agreement:.0%} of unseen images"
        return student


def _weigh(step: Step, data: Snapshot, found: dict[str, Any], teacher: str, student: str) -> dict[str, Any]:
    from pacflow.evaluation.estimate import Estimate, of_student

    agreement = open_model(step, student).agreement(open_model(step, teacher), for_student(data).withheld)
    taught_by = found["candidates"][found["best"]]
    own = taught_by | {"estimate": asdict(of_student(Estimate(**taught_by["estimate"]), agreement))}
    candidates = found["candidates"] | {"student": own}
    return {"agreement": agreement, "weighed": {"candidates": candidates, "best": "student", "best_adapted": "student"}}
