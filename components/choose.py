from kfp.dsl import Metrics, Output

from pacflow.components.declaration import component


@component
def choose(
    run: str,
    name: str,
    snapshot: str,
    baseline: str,
    adapted: str,
    network: str,
    replica: str,
    own: str,
    own_replica: str,
    metrics: Output[Metrics],
) -> str:
    """Estimate each candidate's accuracy: to shortlist, and then to choose. Returns the best adapted model."""
    from pacflow.steps.choose import choose

    return choose(run, name, snapshot, baseline, adapted, network, replica, own, own_replica, metrics.metadata)
