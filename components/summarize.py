from kfp.dsl import HTML, Output

from pacflow.components.declaration import component


@component
def summarize(job: str, page: Output[HTML]) -> None:
    """A study's exit handler, so that a failed cell loses no other: make the table and the plot."""
    from pathlib import Path

    from pacflow.steps.summarize import summarize

    summarize(job, Path(page.path))
