from pacflow.components.declaration import component


@component
def register(run: str, snapshot: str, baseline: str, adapted: str, evaluation: str) -> str:
    """Register the chosen model in MLflow. Returns the registration."""
    from pacflow.steps.register import register

    return register(run, snapshot, baseline, adapted, evaluation)
