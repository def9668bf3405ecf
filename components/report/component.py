from kfp.dsl import HTML, Output

from pacflow.components.declaration import component


@component
def report(
    run: str,
    snapshot: str,
    pretrained: str,
    baseline: str,
    trained: str,
    adapted: str,
    evaluation: str,
    analysis: str,
    registration: str,
    page: Output[HTML],
) -> None:
    """Write the report, log everything to MLflow and close the run."""
    from pacflow.components.report.step import report

    models = {"pretrain": pretrained, "baseline": baseline, "train": trained}
    models["finetune"] = adapted if adapted != trained else ""
    report(run, snapshot, models, evaluation, analysis, registration, page)
