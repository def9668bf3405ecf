from kfp.dsl import Metrics, Output

from pacflow.components.declaration import component


@component
def prepare(run: str, counts: Output[Metrics]) -> str:
    """Decode the new images into shards and give each a role. Returns the snapshot."""
    from pacflow.steps.prepare import prepare

    return prepare(run, counts.metadata)
