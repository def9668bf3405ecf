"""The program that torchrun starts once for each GPU. It shares nothing with its step but the store."""

import json
import sys
import time

from pacflow.errors import explain
from pacflow.runs.lifetime import end_with_caller
from pacflow.runs.step import Step
from pacflow.runs.training_job import Job
from pacflow.store.home import open_path
from pacflow.training import process_group


def main(run: str, name: str, job: str, output: str, *flags: str) -> None:
    if "--end-with-caller" in flags:  # torchrun puts each worker in a session of its own
        end_with_caller()
    step = Step(run, name)
    try:
        with process_group.joined(step.run.plan.settings.gpus):
            result = Job(**json.loads(job)).run(step, open_path(output))
            if process_group.rank() == 0:
                (step.workers / "result.json").write_json(result)
    except Exception as error:
        (step.workers / f"error-{time.time_ns()}.json").write_json(explain(error))
        raise SystemExit(explain(error)) from None


if __name__ == "__main__":
    main(*sys.argv[1:])
