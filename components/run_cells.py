from pacflow.components.declaration import component


@component
def run_cells(cells: str) -> None:
    """Run a batch of a study's cells, one after another."""
    from pacflow.steps.run_cells import run_cells

    run_cells(cells)
