from pacflow.components.garbage import StoreBusy, collect
from pacflow.components.running import running


def tidy(run: str) -> None:
    with running(run, "tidy") as step:
        if not (keep := step.run.plan.settings.retrain.keep_versions):
            step.status.state, step.status.note = "skipped", "retrain.keep_versions is not set"
            return
        try:
            step.status.note = f"freed {collect(step.run.store, keep, step.run).size / 1e6:,.0f} MB"
        except StoreBusy as error:
            step.status.state, step.status.note = "skipped", str(error)
