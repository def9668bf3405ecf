"""How long each page takes in a large home: the demo's, with many labels, and its run and version copied many times.

    pages.py [--runs 1000] [--versions 100] [--labels 20000] [--s3 s3://bucket/prefix] [--keep DIR]

With --s3 the store is then copied there, by the AWS_* variables, and the pages are timed again.
"""

import argparse
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import requests
from mlflow import MlflowClient, set_tracking_uri
from PIL import Image

from pacflow.store.home import open_path

PACFLOW, STORE = Path(sys.executable).with_name("pacflow"), Path("pacflow-home/store")
BRIEF = ["--set=pretrain.steps=10", "--set=train.steps=60", "--set=data.near_duplicates=false"]


def build(runs: int, versions: int, labels: int) -> None:
    subprocess.run([PACFLOW, "demo", *BRIEF], check=True, capture_output=True)
    printed = sorted(Path("pacflow-home/demo/printed").glob("*/*"))
    for number in range(labels):
        original = printed[number % len(printed)]
        (folder := Path("labels", original.parent.name)).mkdir(parents=True, exist_ok=True)
        Image.open(original).rotate(1 + number / len(printed) / 2, Image.Resampling.BILINEAR).save(
            folder / f"{number}.png"
        )
    for command in "label digits labels", "retrain --name=digits":
        subprocess.run([PACFLOW, *command.split()], check=True, capture_output=True)
    set_tracking_uri(f"sqlite:///{Path('pacflow-home/mlflow.db').absolute()}")
    mlflow, run = MlflowClient(), max((STORE / "runs").iterdir())
    last = mlflow.get_model_version("digits", "2")
    tracked = mlflow.get_run(last.run_id)
    for number in range(2, runs):
        shutil.copytree(run, f"{run}-{number}", copy_function=os.link)
        copy = mlflow.create_run(tracked.info.experiment_id).info.run_id
        if number < versions:
            mlflow.log_batch(copy, tracked.data._metric_objs)
            mlflow.create_model_version("digits", last.source, copy, last.tags | {"pacflow.run_id": copy})
        mlflow.set_terminated(copy)


def time_pages(env: dict[str, str]) -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    site, model, run = f"http://127.0.0.1:{port}", "/models/digits", min((STORE / "runs").iterdir()).name

    def timed(path: str, form: dict[str, object] | None = None) -> tuple[float, str]:
        started = time.perf_counter()
        answer = requests.request("POST" if form else "GET", site + path, data=form, timeout=600)
        answer.raise_for_status()
        return 1000 * (time.perf_counter() - started), answer.text

    with subprocess.Popen([PACFLOW, "ui", f"--port={port}"], stderr=subprocess.PIPE, env=os.environ | env) as page:
        try:
            page.stderr.readline()
            time.sleep(20)  # MLflow's own pages are starting beside it
            for path in (
                *("/", "/runs", "/runs?page=30", f"/runs/{run}", f"/runs/{run}/report", "/models", "/schedules", model),
                *(
                    f"{model}/label",
                    f"{model}/labels",
                    f"{model}/labels?of=7&page=9",
                    f"{model}/compare?one=100&other=99",
                ),
            ):
                first, *others = (timed(path)[0] for _ in range(4))
                print(f"{first:6.0f} ms at first, then at most {max(others):4.0f} ms  {path}", flush=True)
            for path in f"{model}?scores=true", model, f"{model}/labels?audit=true", f"{model}/labels":
                print(f"{timed(path)[0]:6.0f} ms  {path}", flush=True)
            taken, text = timed(f"{model}/label/choose", {"count": 120, "holdout": 24})
            print(f"{taken:6.0f} ms  choosing 144 images", flush=True)
            for _ in range(3):
                paths = dict(re.findall(r'name="(path:\w+)" value="([^"]+)"', text))
                labels = {key.replace("path", "label"): Path(path).parent.name for key, path in paths.items()}
                taken, text = timed(f"{model}/label", paths | labels)
                print(f"{taken:6.0f} ms  saving {len(labels)} labels and showing the next batch", flush=True)
        finally:
            page.terminate()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, default in ("runs", 1000), ("versions", 100), ("labels", 20_000):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--s3")
    parser.add_argument("--keep", help="a folder in which to build the home, or in which it was built")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(args.keep or scratch)
        if not STORE.exists():
            build(args.runs, args.versions, args.labels)
        time_pages({})
        if args.s3:
            files, store = [path for path in STORE.rglob("[!.]*") if path.is_file()], open_path(args.s3)
            if not store.children():
                with ThreadPoolExecutor(8) as pool:
                    list(pool.map(lambda path: (store / str(path.relative_to(STORE))).write(path.read_bytes()), files))
            time_pages({"PACFLOW_STORE": args.s3})
