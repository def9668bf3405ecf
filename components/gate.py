from kfp.dsl import Metrics, Output

from pacflow.components.declaration import component


@component
def gate(run: str, snapshot: str, baseline: str, registration: str, metrics: Output[Metrics]) -> str:
    """Compare the new version with the champion, measure drift, and promote it if it deserves. Returns the decision."""
    from pacflow.steps.gate import gate

    return gate(run, snapshot, baseline, registration, metrics.metadata)
