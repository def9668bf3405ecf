"""The summarize step."""

from pathlib import Path

from pacflow.config.study import Study
from pacflow.errors import RunError
from pacflow.evaluation.study_table import Result, StudyTable
from pacflow.runs.record import RunRecord
from pacflow.runs.step import Step, running
from pacflow.runs.transitions import end_run, judge
from pacflow.steps.close import close
from pacflow.store.home import open_store
from pacflow.tracking.runs import TrackedRun


def summarize(job: str, page: Path) -> None:
    try:
        if (run := RunRecord.of_job(open_store(), job)) and run.cells():
            with running(run.place.uri, "summarize") as step:
                _tabulate(step, page)
    finally:
        close(job)


def _tabulate(step: Step, page: Path) -> None:
    run, results, errors = step.run, [], []
    for cell in run.cells():
        folder = RunRecord.named(run.store, cell["run"])
        ending = folder.ending() or end_run(folder, judge(folder))
        error = "" if ending.status in ("FINISHED", "UNCHANGED") else ending.message
        results.append(
            Result(cell["labels"], cell["seed"], {} if error else folder.outcome.read_json()["metrics"], error)
        )
        if error:
            errors.append(f"{', '.join(cell['labels'].values())}: {error}")
    study = Study.parse(run.request())
    table = StudyTable(study, results)
    files = table.files()
    for name, content in files.items():
        (run.place / name).write(content)
    page.write_bytes(files["table.html"])

    tags = {"pacflow.folder": run.place.uri, "mlflow.note.content": table.markdown()}
    tracked = TrackedRun.open(study.name, f"{study.name} table {run.id}", {"seeds": study.seeds}, tags)
    tracked.log_files(files)
    tracked.close("FAILED" if errors else "FINISHED")
    verdict = f"{len(results) - len(errors):,} of {len(results):,} cells finished."
    run.outcome.write_json({"run_id": tracked.run_id, "verdict": verdict, "failed": len(errors)})
    if errors:
        raise RunError(f"{verdict} The same command tries the others again. {errors[0]}")
