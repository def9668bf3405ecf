"""The close step."""

from pacflow.config.cluster import Cluster
from pacflow.runs.record import RunRecord
from pacflow.runs.transitions import end_run, judge
from pacflow.store.home import open_store


def close(job: str) -> None:
    """Kubeflow's own state is not asked: after a condition, a loop or a Retry it is often stale."""
    run = RunRecord.of_job(open_store(), job)
    if run is None:
        raise SystemExit("The run failed before it reached the store. See the log of its first step.")
    ending = end_run(run, judge(run))
    if (cluster := Cluster.around_this_step()) and cluster.nodes > 1:
        from pacflow.runs.kubeflow_trainer import remove_train_jobs

        remove_train_jobs(run)
    if ending.status == "FAILED":  # older backends take this step's status for the run's
        raise SystemExit(f"The {ending.step} step failed. {ending.message}")
