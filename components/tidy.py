from pacflow.components.declaration import component


@component
def tidy(run: str) -> None:
    """Remove the work of versions older than retrain.keep_versions allows. The versions themselves stay."""
    from pacflow.steps.tidy import tidy

    tidy(run)
