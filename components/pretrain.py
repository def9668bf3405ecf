from pacflow.components.declaration import component


@component
def pretrain(run: str, snapshot: str, name: str = "pretrain") -> str:
    """Train the features on the pretext task. Returns the pretrained model, or nothing if there is no such task."""
    from pacflow.steps.pretrain import pretrain

    return pretrain(run, snapshot, name)
