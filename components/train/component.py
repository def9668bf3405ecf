from kfp.dsl import Metrics, Output

from pacflow.components.declaration import component


@component
def train(run: str, snapshot: str, pretrained: str, baseline: bool, metrics: Output[Metrics]) -> str:
    """Train the run's method or, as `baseline`, S+T. Returns the model."""
    from pacflow.components.train.step import train

    return train(run, snapshot, pretrained, baseline, metrics)
