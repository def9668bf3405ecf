from pacflow.components.ending import end_run, judge
from pacflow.components.findings import Results
from pacflow.components.running import running
from pacflow.evaluation.summary import verdict


def record(run: str) -> None:
    with running(run, "record") as step:
        results = Results(step.run)
        results.log({"pacflow.accuracy_on": results.evaluation["headline"] or "not measured"}, {})
        found = {"verdict": ". ".join(verdict(results.evaluation)), "metrics": results.metrics}
        step.run.outcome.write_json({"run_id": step.run.plan.tracked.run_id, **found})
    end_run(step.run, judge(step.run))
