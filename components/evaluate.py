from kfp.dsl import ClassificationMetrics, Metrics, Output

from pacflow.components.declaration import component


@component
def evaluate(
    run: str,
    snapshot: str,
    baseline: str,
    adapted: str,
    metrics: Output[Metrics],
    confusion: Output[ClassificationMetrics],
) -> str:
    """Score both models on the same images, and choose the one to register. Returns the evaluation."""
    from pacflow.steps.evaluate import evaluate

    return evaluate(run, snapshot, baseline, adapted, metrics.metadata, confusion.log_confusion_matrix)
