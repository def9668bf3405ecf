"""Time, memory and accuracy of `pacflow run` and `pacflow predict` from an empty store, beside the two baselines.

    wall_time.py TASK [--only frozen_probe plain_network auto fast]

TASK is laid out by tasks.py.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from tasks import accuracy


def timed(*command: object, home: str = "") -> tuple[float, float]:
    """Seconds, and the gigabytes that the largest process took."""
    started = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), env=os.environ | {"PACFLOW_HOME": home}, stdout=sys.stderr)
    largest = 0
    while process.poll() is None:  # the steps are forked from a server, so the kernel's own count misses them
        with suppress(psutil.Error):
            root = psutil.Process(process.pid)
            largest = max(largest, *(each.memory_info().rss for each in (root, *root.children(recursive=True))))
        time.sleep(0.2)
    if process.returncode:
        raise SystemExit(f"{command} failed")
    return time.perf_counter() - started, largest / 1e9


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task", type=Path)
    parser.add_argument("--only", nargs="+", default=["frozen_probe", "plain_network", "auto", "fast"])
    args = parser.parse_args()
    pacflow = Path(sys.executable).with_name("pacflow")
    inputs = [f"--{name}={args.task / name}" for name in ("source", "labeled", "unlabeled")]
    for name in args.only:
        with tempfile.TemporaryDirectory() as home:
            table = Path(home, "predictions.csv")
            if (baseline := Path(__file__).with_name(f"{name}.py")).exists():
                costs = [timed(sys.executable, baseline, args.task, table)]
            else:
                costs = [
                    timed(pacflow, "run", *inputs, "--preset", name, "--name", "timed", home=home),
                    timed(pacflow, "predict", "timed", args.task / "unlabeled", "--output", table, home=home),
                ]
            found = {"name": name, "accuracy": accuracy(args.task, table.read_text())}
        seconds, gigabytes = [round(cost[0]) for cost in costs], round(max(cost[1] for cost in costs), 1)
        print(json.dumps(found | {"seconds": seconds, "gigabytes": gigabytes}), flush=True)
