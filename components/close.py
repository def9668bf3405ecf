from pacflow.components.declaration import component


@component
def close(job: str) -> None:
    """The exit handler: close the MLflow run with the true status, and remove what the run started."""
    from pacflow.steps.close import close

    close(job)
