from pacflow.components.declaration import component


@component
def plan_study(job: str, study: str = "", batches: int = 0) -> list:
    """Check a study's YAML, and make a run for each of its cells. Returns their names, in so many batches if asked."""
    from pacflow.steps.plan_study import plan_study

    return plan_study(job, study, batches)
