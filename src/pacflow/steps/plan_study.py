"""The plan_study step."""

import math

from pacflow.config.request import parse_settings
from pacflow.config.study import Study
from pacflow.runs.step import open_run, running
from pacflow.runs.transitions import create_run
from pacflow.store.path import content_key


def plan_study(job: str, study: str, batches: int) -> list[str]:
    run = open_run(job, "study", lambda: parse_settings(study, "study"))
    with running(run.place.uri, "configure") as step:
        if not run.cells():
            cells = Study.parse(run.request()).cells()
            requests = {content_key(cell.request): cell.request for cell in cells}  # overrides can make cells alike
            names = {key: create_run(run.store, request, "cell").id for key, request in requests.items()}
            run.save_cells(
                [{"labels": cell.labels, "seed": cell.seed, "run": names[content_key(cell.request)]} for cell in cells]
            )
        runs = list(dict.fromkeys(cell["run"] for cell in run.cells()))
        step.status.note = f"The study has {len(runs):,} runs."
        if not batches:
            return runs
        size = math.ceil(len(runs) / batches)
        return [" ".join(runs[start : start + size]) for start in range(0, len(runs), size)]
