from pathlib import Path

from kfp.dsl import HTML

from pacflow.components.close.step import close
from pacflow.components.ending import end_run, judge
from pacflow.components.run_folder import RunFolder
from pacflow.components.running import Step, running
from pacflow.config.study import Study
from pacflow.errors import RunError
from pacflow.evaluation.study_table import Result, StudyTable
from pacflow.storage.home import open_store
from pacflow.tracking.runs import TrackedRun


def summarize(job: str, page: HTML) -> None:
    try:
        if (run := RunFolder.of_job(open_store(), job)) and run.cells():
            with running(run.place.uri, "summarize") as step:
                _tabulate(step, page)
    finally:
        close(job, "COMPLETE")


def _tabulate(step: Step, page: HTML) -> None:
    run, results, errors = step.run, [], []
    for cell in run.cells():
        folder = RunFolder.named(run.store, cell["run"])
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
    Path(page.path).write_bytes(files["table.html"])

    tags = {"pacflow.folder": run.place.uri, "mlflow.note.content": table.markdown()}
    tracked = TrackedRun.open(study.name, f"{study.name} table {run.id}", {"seeds": study.seeds}, tags)
    tracked.log_files(files)
    tracked.close("FAILED" if errors else "FINISHED")
    verdict = f"{len(results) - len(errors):,} of {len(results):,} cells finished."
    run.outcome.write_json({"run_id": tracked.run_id, "verdict": verdict, "failed": len(errors)})
    if errors:
        raise RunError(f"{verdict} The same command tries the others again. {errors[0]}")
