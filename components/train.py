from kfp.dsl import Metrics, Output

from pacflow.components.declaration import component


@component
def train(run: str, name: str, snapshot: str, start: str, metrics: Output[Metrics]) -> str:
    """One stage of one candidate, from `start`: `name` is the step's, such as baseline or train. Returns the model."""
    from pacflow.steps.train import train

    return train(run, name, snapshot, start, metrics.metadata)
