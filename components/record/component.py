from pacflow.components.declaration import component


@component
def record(run: str) -> None:
    """Log a study's cell to MLflow. It registers no model."""
    from pacflow.components.record.step import record

    record(run)
