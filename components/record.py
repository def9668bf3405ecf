from pacflow.components.declaration import component


@component
def record(run: str) -> None:
    """Log a study's cell to MLflow. It registers no model."""
    from pacflow.steps.record import record

    record(run)
