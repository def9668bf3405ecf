from kfp.dsl import Metrics, Output

from pacflow.components.declaration import component


@component
def analyze(run: str, snapshot: str, pretrained: str, adapted: str, metrics: Output[Metrics]) -> str:
    """Measure the features of the starting, pretrained and adapted backbone. Returns the analysis."""
    from pacflow.steps.analyze import analyze

    return analyze(run, snapshot, pretrained, adapted, metrics.metadata)
