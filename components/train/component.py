from kfp.dsl import Metrics, Output

from pacflow.components.declaration import component


@component
def train(run: str, name: str, snapshot: str, start: str, metrics: Output[Metrics]) -> str:
    """Train S+T (`name` is baseline) or the run's method (train, then finetune), from `start`. Returns the model."""
    from pacflow.components.train.step import train

    return train(run, name, snapshot, start, metrics)
