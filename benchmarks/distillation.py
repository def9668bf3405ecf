"""A distilled network against its teacher on images that neither saw, and the speed of their ONNX files.

    distillation.py TASK [--teacher MODEL --home DIR] [--speed]

TASK is laid out by `tasks.py --withhold 0.2`. Without a teacher, the default recipe makes one.
"""

import argparse
import json
import statistics
import tempfile
import time
import uuid
from pathlib import Path

import numpy as np
import onnxruntime
from fields import pacflow
from tasks import accuracy


def milliseconds(file: Path) -> float:
    """For one image, on one thread."""
    options, times = onnxruntime.SessionOptions(), []
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(file, options)
    image = np.zeros((1, *session.get_inputs()[0].shape[1:]), np.float32)
    for _ in range(60):
        began = time.perf_counter()
        session.run(None, {"images": image})
        times.append(1000 * (time.perf_counter() - began))
    return round(statistics.median(times), 2)


def measure(args: argparse.Namespace, home: str, scratch: Path) -> dict[str, object]:
    task, name = args.task, uuid.uuid4().hex
    inputs = [f"--{each}={task / each}" for each in ("source", "labeled", "unlabeled")]
    teacher = args.teacher or json.loads(pacflow(home, "run", *inputs, f"--name={name}", "--json"))["model_uri"]
    started = time.perf_counter()
    made = json.loads(
        pacflow(home, "distill", teacher, f"--backbone={args.backbone}", f"--name={name}-small", "--json")
    )
    found = {"task": task.name, "seconds": round(time.perf_counter() - started), "agreement": made["agreement"]}
    for role, model in ("teacher", teacher), ("student", made["model_uri"]):
        found[role] = accuracy(task, pacflow(home, "predict", model, task / "withheld"))
        for kind, flags in {"float": [], "int8": ["--int8"]}.items() if args.speed else ():
            pacflow(home, "export", model, "--format=onnx", *flags, f"--output={scratch / role / kind}")
            found[f"{role}, {kind}, ms"] = milliseconds(scratch / role / kind / "model.onnx")
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task", type=Path)
    parser.add_argument("--backbone", default="mobilenetv3_large_100")
    parser.add_argument("--teacher")
    parser.add_argument("--home", help="by default a new one")
    parser.add_argument("--speed", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(measure(args, args.home or f"{scratch}/home", Path(scratch))))
