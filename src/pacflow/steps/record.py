"""The record step."""

from pacflow.evaluation.verdict import verdict
from pacflow.runs.results import Results
from pacflow.runs.step import running
from pacflow.runs.transitions import end_run, judge


def record(run: str) -> None:
    with running(run, "record") as step:
        results = Results(step.run)
        results.log({"pacflow.accuracy_on": results.evaluation["headline"] or "not measured"}, {})
        found = {"verdict": str(verdict(results.evaluation)), "metrics": results.metrics}
        step.run.outcome.write_json({"run_id": step.run.plan.tracked.run_id, **found})
    end_run(step.run, judge(step.run))
