from pacflow.components.declaration import component


@component
def inspect(run: str, snapshot: str) -> str:
    """Decide the settings that depend on the images: augmentations, rotation, size and steps. Returns the snapshot."""
    from pacflow.components.inspect.step import inspect

    return inspect(run, snapshot)
