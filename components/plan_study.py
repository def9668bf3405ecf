from pacflow.components.declaration import component


@component
def plan_study(job: str, study: str = "") -> list:
    """Check a study, given as YAML, and make a run for each of its cells. Returns their names."""
    from pacflow.steps.plan_study import plan_study

    return plan_study(job, study)
