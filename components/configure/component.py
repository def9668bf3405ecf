from pacflow.components.declaration import component


@component
def configure(run: str) -> str:
    """Check the request and the inputs, decide the open settings and open the MLflow run. Returns the listing."""
    from pacflow.components.configure.step import configure

    return configure(run)
