"""Each feature through the command, Python and the page, on a small folder and on one that is ten times as large.

    growth.py [--images 2000 20000] [--interfaces command python page]

The images are noisy patterns in 30 classes. The model is `fast`'s DINOv2-S at 28 px, whose features are as large as
ever but whose pass is short, so that what is timed is everything else. Each interface gets its own copy of the home.
"""

import argparse
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import requests
from PIL import Image
from scale import write_task

import pacflow

PACFLOW, NAME, CLASSES = Path(sys.executable).with_name("pacflow"), "patterns", 30
SMALL = {"preset": "fast", "model.image_size": 28}
STUDENT = "mobilenetv3_large_100"
Features = Iterator[tuple[str, Callable[[], object]]]


def command(*arguments: object) -> Callable[[], object]:
    return lambda: subprocess.run([PACFLOW, *map(str, arguments)], check=True, capture_output=True)


def by_command(source: Path, images: Path) -> Features:
    small = [f"--set={key}={value}" for key, value in SMALL.items()]
    yield "check", command("check", f"--source={source}", f"--unlabeled={images}", *small)
    yield "predict", command("predict", NAME, images)
    yield "embed", command("embed", NAME, images, "--output=features.parquet")
    yield "evaluate", command("evaluate", NAME, f"--test={images}")
    yield "audit", command("audit", NAME, images)
    yield "suggest", command("suggest", NAME, images)
    yield "export as ONNX", command("export", NAME, "--format=onnx", "--output=float")
    yield "export in int8", command("export", NAME, "--format=onnx", "--int8", f"--images={images}", "--output=int8")
    yield "distill", command("distill", NAME, f"--backbone={STUDENT}", f"--images={images}", "--size=32", "--steps=20")
    yield "label", command("label", NAME, images)
    yield "labels", command("labels", NAME)
    yield "retrain", command("retrain", f"--name={NAME}")
    yield "compare", command("compare", NAME)
    yield "withdraw", command("label", NAME, images, "--withdraw")
    yield "gc", command("gc", "--keep=1", "--yes")


def by_python(source: Path, images: Path) -> Features:
    model, paths = pacflow.load(NAME), sorted(images.glob("*/*"))
    arrays = np.stack([np.asarray(Image.open(path)) for path in paths])
    yield "check", lambda: pacflow.check(source=source, unlabeled=images, settings=SMALL)
    yield "predict", lambda: model.predict(images)
    yield "predict 100 files, one a call", lambda: [model.predict(path) for path in sorted(source.glob("*/*"))[:100]]
    yield "predict again, from a list of paths", lambda: model.predict(paths)
    yield "predict from an array", lambda: model.predict(arrays)
    yield "embed", lambda: model.embed(images)
    yield "evaluate", lambda: pacflow.evaluate(model, test=images)
    yield "audit", lambda: pacflow.audit(model, images)
    yield "suggest", lambda: pacflow.suggest(NAME, images)
    yield "export as ONNX", lambda: model.export("float", "onnx")
    yield "export in int8", lambda: model.export("int8", "onnx", int8=True, images=images)
    yield "distill", lambda: pacflow.distill(NAME, STUDENT, images=images, size=32, steps=20)
    yield "label", lambda: pacflow.label(NAME, {path: path.parent.name for path in paths})
    yield "labels", lambda: pacflow.labels(NAME)
    yield "retrain", lambda: pacflow.retrain(NAME)
    yield "compare", lambda: pacflow.compare(NAME)
    yield "withdraw", lambda: pacflow.withdraw(NAME, images)


def by_page(source: Path, images: Path) -> Features:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    model = f"/models/{NAME}"

    def ask(path: str, form: dict[str, object] | None = None) -> Callable[[], object]:
        address = f"http://127.0.0.1:{port}{path}"
        return lambda: requests.request("POST" if form else "GET", address, data=form, timeout=900).raise_for_status()

    with subprocess.Popen(
        [PACFLOW, "ui", f"--port={port}", f"--data={images.parents[1]}"], stderr=subprocess.PIPE
    ) as page:
        try:
            page.stderr.readline()
            time.sleep(20)  # MLflow's own pages are starting beside it
            yield "check", ask("/", {"data.source": source, "data.unlabeled": images, "action": "check"} | SMALL)
            yield "predict", ask(f"{model}/predictions", {"folder": images, "version": 1})
            yield "evaluate", ask(f"{model}/evaluate", {"folder": images, "version": 1, "champion": 1})
            yield "suggest", ask(f"{model}/label/choose", {"folder": images, "count": 30, "holdout": 0})
            yield "export as ONNX", ask(f"{model}/export", {"version": 1, "format": "onnx"})
            command("label", NAME, images)()
            yield "labels", ask(f"{model}/labels")
            yield "audit", ask(f"{model}/labels?audit=true")
            command("retrain", f"--name={NAME}")()
            yield "compare", ask(f"{model}/compare?one=1&other=2&scores=true")
        finally:
            page.terminate()


def first_home(root: Path) -> Path:
    write_task(root / "first", 600, CLASSES)
    os.environ["PACFLOW_HOME"] = str(root / "home")
    pacflow.run(source=root / "first/source", target=root / "first/target", name=NAME, settings=SMALL)
    return root / "home"


if __name__ == "__main__":
    interfaces = {"command": by_command, "python": by_python, "page": by_page}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--images", type=int, nargs="+", default=[2000, 20_000])
    parser.add_argument("--interfaces", nargs="+", choices=interfaces, default=list(interfaces))
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        home = first_home(root := Path(scratch))
        for count in args.images:
            write_task(task := root / str(count), count * 5 // 4, CLASSES)  # a fifth is the source
            for interface in args.interfaces:
                os.environ["PACFLOW_HOME"] = str(shutil.copytree(home, task / interface / "home"))
                os.environ.pop("MLFLOW_TRACKING_URI", None)  # MLflow has set it to the last home's
                os.chdir(task / interface)
                for feature, use in interfaces[interface](task / "source", task / "target"):
                    started = time.perf_counter()
                    use()
                    print(
                        f"{count:7,} images  {interface:8} {time.perf_counter() - started:6.1f} s  {feature}",
                        flush=True,
                    )
                shutil.rmtree(task / interface)
