"""The default recipe on whole tasks, through the installed command: its accuracy, its choice and its own estimate.

    fields.py TASK [TASK ...] [--option=--minutes=15] [--home DIR]

Each TASK is laid out by tasks.py. Tasks that share a home share cached features, so their times are not a first run's.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

from tasks import accuracy

PACFLOW = Path(sys.executable).with_name("pacflow")


def pacflow(home: str, *arguments: object) -> str:
    command = [PACFLOW, *map(str, arguments)]
    return subprocess.check_output(command, env=os.environ | {"PACFLOW_HOME": home}, text=True)


def measure(task: Path, home: str, options: list[str]) -> dict[str, object]:
    inputs = [f"--{name}={task / name}" for name in ("source", "labeled", "unlabeled") if (task / name).exists()]
    started = time.perf_counter()
    run = json.loads(pacflow(home, "run", *inputs, f"--name={uuid.uuid4().hex}", "--json", *options))
    found = {"task": task.name, "seconds": round(time.perf_counter() - started), "candidate": run["candidate"]}
    for folder in filter(Path.exists, (task / "unlabeled", task / "withheld")):
        found[folder.name] = accuracy(task, pacflow(home, "predict", run["model_uri"], folder))
    return found | {name: round(100 * value, 1) for name, value in run["metrics"].items() if "estimate" in name}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tasks", type=Path, nargs="+")
    parser.add_argument("--option", action="append", default=[], help="for 'pacflow run'")
    parser.add_argument("--home", help="to keep between tasks; by default each has a new one")
    args = parser.parse_args()
    held = []
    for task in args.tasks:
        with tempfile.TemporaryDirectory() as scratch:
            found = measure(task, args.home or scratch, args.option)
        print(json.dumps(found), flush=True)
        if "estimate" in found:
            held.append(found["estimate_low"] <= found["unlabeled"] <= found["estimate_high"])
    print(f"The estimate's range held the accuracy in {sum(held)} of {len(held)} runs.")
