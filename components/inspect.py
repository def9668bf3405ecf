from pacflow.components.declaration import component


@component
def inspect(run: str, snapshot: str) -> str:
    """Decide the settings that depend on the images: augmentations, rotation, size and steps. Returns the snapshot."""
    from pacflow.steps.inspect import inspect

    return inspect(run, snapshot)
