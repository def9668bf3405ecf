"""`predict` and `serve` beside the usual alternatives, on the same cores.

    prediction.py MODEL IMAGES [--count 2000] [--earlier MLFLOW_MODEL] [--only predict serve]

MODEL is a registered name, over a timm backbone. IMAGES holds class folders of photos. Each gets bytes appended,
so that no cache knows it. --earlier is the folder of another MLflow model, for `mlflow models serve` to serve.
"""

import argparse
import base64
import csv
import io
import json
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import onnxruntime
import psutil
from PIL import Image

from pacflow.data.packing import CORES
from pacflow.registry.lookup import find_model

BIN = Path(sys.executable).parent
TIMM_LOOP = """
import sys, timm, torch
from torchvision import datasets, transforms
architecture, size, folder, workers = sys.argv[1], int(sys.argv[2]), sys.argv[3], int(sys.argv[4])
options = {"img_size": size} if architecture.startswith("vit") else {}
network = timm.create_model(architecture, pretrained=True, num_classes=10, **options).eval()
steps = [transforms.Resize((size, size)), transforms.ToTensor(), transforms.Normalize(0.45, 0.225)]
torch.multiprocessing.set_start_method("fork")
loader = torch.utils.data.DataLoader(datasets.ImageFolder(folder, transforms.Compose(steps)), 16, num_workers=workers)
with torch.inference_mode():
    labels = [network(images).argmax(dim=1) for images, _ in loader]
"""


def run(*command: object) -> tuple[float, str]:
    started = time.perf_counter()
    output = subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True).stdout
    return round(time.perf_counter() - started, 1), output


def accuracy(table: str) -> float:
    rows = list(csv.DictReader(io.StringIO(table)))
    return round(100 * statistics.mean(Path(row["path"]).parent.name == row["label"] for row in rows), 2)


def time_predict(name: str, photos: list[Path], scratch: Path) -> dict[str, float]:
    for photo in photos:
        (folder := scratch / "new" / photo.parent.name).mkdir(parents=True, exist_ok=True)
        (folder / photo.name).write_bytes(photo.read_bytes() + uuid.uuid4().bytes)
    spec = find_model(name).spec
    plain, _ = run(
        sys.executable, "-c", TIMM_LOOP, spec.backbone.architecture, spec.backbone.image_size, scratch / "new", CORES
    )
    seconds, table = run(BIN / "pacflow", "predict", name, scratch / "new")
    run(BIN / "pacflow", "export", name, "--output", exact := scratch / "float32")
    (exact / "model.json").write_bytes(replace(spec, backbone=replace(spec.backbone, bf16=False)).to_json())
    exact_seconds, exact_table = run(BIN / "pacflow", "predict", exact, scratch / "new")
    found = {"timm loop, s": plain, "predict, s": seconds, "predict in float32, s": exact_seconds}
    return found | {"accuracy": accuracy(table), "accuracy in float32": accuracy(exact_table)}


@contextmanager
def served(*command: object) -> Iterator[Callable[[bytes], None]]:
    """A function that has one image labelled."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def ask(content: bytes) -> None:
        body = json.dumps({"dataframe_records": [{"image": base64.b64encode(content).decode()}]})
        (connection := HTTPConnection("127.0.0.1", port)).request(
            "POST", "/invocations", body.encode(), {"Content-Type": "application/json"}
        )
        answer = json.load(connection.getresponse())
        connection.close()
        assert answer["predictions"][0]["label"], answer

    quiet = subprocess.DEVNULL
    server = psutil.Popen([*map(str, command), f"--port={port}"], stdout=quiet, stderr=quiet)
    try:
        while server.poll() is None:
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.2)
        yield ask
    finally:
        for process in [*server.children(recursive=True), server]:
            process.kill()


def milliseconds(ways: dict[str, Callable[[bytes], object]], contents: list[bytes]) -> dict[str, float]:
    """They take turns, so that a machine whose speed wanders treats them alike."""
    times: dict[str, list[float]] = {name: [] for name in ways}
    for start in range(0, 100, 10):
        for name, work in ways.items():
            time.sleep(0.3)  # the other's threads stop spinning
            for content in contents[start : start + 10]:
                started = time.perf_counter()
                work(content)
                times[name].append(1000 * (time.perf_counter() - started))
    return {name: round(statistics.median(taken), 1) for name, taken in times.items()}


def throughput(ask: Callable[[bytes], None], contents: list[bytes]) -> float:
    ask(contents[0])
    with ThreadPoolExecutor(16) as clients:
        started = time.perf_counter()
        list(clients.map(ask, contents))
    return round(len(contents) / (time.perf_counter() - started), 1)


def time_serve(name: str, photos: list[Path], earlier: str | None, scratch: Path) -> dict[str, float]:
    contents, side = [photo.read_bytes() for photo in photos[:320]], find_model(name).spec.backbone.image_size
    run(BIN / "pacflow", "export", name, "--format=onnx", "--output", scratch / "onnx")
    session = onnxruntime.InferenceSession(scratch / "onnx" / "model.onnx")

    def directly(content: bytes) -> object:
        image = Image.open(io.BytesIO(content)).convert("RGB").resize((side, side), Image.Resampling.BILINEAR)
        return session.run(None, {"images": np.asarray(image, np.float32).transpose(2, 0, 1)[None]})

    with served(BIN / "pacflow", "serve", name) as ask:
        found = milliseconds({"ONNX Runtime, ms": directly, "serve, ms": ask}, contents)
        found["serve, images a second"] = throughput(ask, contents)
    if earlier:
        with served(BIN / "mlflow", "models", "serve", f"--model-uri={earlier}", "--env-manager=local") as ask:
            found["mlflow models serve, images a second"] = throughput(ask, contents)
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("images", type=Path)
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--earlier")
    parser.add_argument("--only", nargs="+", default=["predict", "serve"])
    args = parser.parse_args()
    found = sorted(args.images.glob("*/*.jpg"), key=lambda path: path.name)[: args.count]
    with tempfile.TemporaryDirectory() as folder:
        if "predict" in args.only:
            print(json.dumps(time_predict(args.model, found, Path(folder))), flush=True)
        if "serve" in args.only:
            print(json.dumps(time_serve(args.model, found, args.earlier, Path(folder))))
