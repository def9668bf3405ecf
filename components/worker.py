"""The program that torchrun starts once for each GPU."""

import json
import os
import sys
from pathlib import Path

from pacflow.components.fitting import Job
from pacflow.components.lifetime import end_with_caller
from pacflow.components.running import Step, explain
from pacflow.storage.home import open_place
from pacflow.training import team


def main(run: str, name: str, job: str, output: str, scratch: str) -> None:
    end_with_caller()  # torchrun puts each worker in a session of its own
    step = Step(run, name)
    try:
        with team.joined(step.run.plan.settings.gpus):
            result = Job(**json.loads(job)).run(step, open_place(output))
            if team.rank() == 0:
                Path(scratch, "result").write_text(json.dumps(result))
    except Exception as error:
        Path(scratch, f"error-{os.getpid()}").write_text(explain(error), "utf-8")
        raise


if __name__ == "__main__":
    main(*sys.argv[1:])
