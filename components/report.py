from kfp.dsl import HTML, Output

from pacflow.components.declaration import component


@component
def report(run: str, registration: str, decision: str, page: Output[HTML]) -> None:
    """Write the report, and log everything to MLflow."""
    from pathlib import Path

    from pacflow.steps.report import report

    report(run, registration, decision, Path(page.path))
