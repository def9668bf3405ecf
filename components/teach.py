from pacflow.components.declaration import component


@component
def teach(run: str, snapshot: str, baseline: str, adapted: str, own: str) -> str:
    """If its architecture is kept, teach the user's network the best candidate's answers. Returns the model."""
    from pacflow.steps.teach import teach

    return teach(run, snapshot, baseline, adapted, own)
