"""How long each command that trains nothing, and each page, takes on the demo's store.

    interfaces.py [--runs 1000] [--versions 100]

The pages are timed after the demo's run has been copied so many times, in the store and in MLflow.
"""

import argparse
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

from mlflow import MlflowClient, set_tracking_uri

PACFLOW = Path(sys.executable).with_name("pacflow")
IMAGES = "pacflow-home/demo/handwritten"
COMMANDS = [
    f"predict digits {IMAGES}",
    f"predict digits {IMAGES}/../printed",
    f"suggest digits {IMAGES}",
    f"label digits {IMAGES}",
    f"check --source {IMAGES}/../printed --target {IMAGES} --backbone convnet --set model.image_size=16",
    *("compare digits", "promote digits 1", "export digits", "export digits --format onnx --output onnx", "gc"),
    *("schedule list", "compile", "doctor", "settings"),
]


def multiply(runs: int, versions: int) -> str:
    (run,) = Path("pacflow-home/store/runs").iterdir()
    set_tracking_uri(f"sqlite:///{Path('pacflow-home/mlflow.db').absolute()}")
    mlflow = MlflowClient()
    first = mlflow.get_model_version("digits", "1")
    experiment = mlflow.get_run(first.run_id).info.experiment_id
    for number in range(1, runs):
        shutil.copytree(run, f"{run}-{number}", copy_function=os.link)
        mlflow.create_run(experiment)
    for _ in range(1, versions):
        mlflow.create_model_version("digits", first.source, first.run_id, first.tags)
    return run.name


def time_pages(run: str) -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([PACFLOW, "ui", f"--port={port}"], stderr=subprocess.PIPE) as page:
        page.stderr.readline()
        time.sleep(15)  # MLflow's own pages are starting beside it
        for path in (
            "/",
            "/runs",
            "/runs?page=30",
            f"/runs/{run}",
            f"/runs/{run}/report",
            "/models",
            "/models/digits",
            "/models/digits/label",
            "/schedules",
        ):
            times = []
            for _ in range(5):
                started = time.perf_counter()
                urllib.request.urlopen(f"http://127.0.0.1:{port}{path}").read()
                times.append(1000 * (time.perf_counter() - started))
            print(f"{times[0]:5.0f} ms at first, then at most {max(times[1:]):4.0f} ms  {path}", flush=True)
        page.terminate()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--versions", type=int, default=100)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for command in ["demo", *COMMANDS]:
            started = time.perf_counter()
            subprocess.run([PACFLOW, *command.split()], check=True, capture_output=True, stdin=subprocess.DEVNULL)
            print(f"{time.perf_counter() - started:5.1f} s  {command}", flush=True)
        time_pages(multiply(args.runs, args.versions))
