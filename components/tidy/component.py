from pacflow.components.declaration import component


@component
def tidy(run: str) -> None:
    """Remove what no kept version needs, if retrain.keep_versions asks for that."""
    from pacflow.components.tidy.step import tidy

    tidy(run)
