"""The round trip of a user's model: import, adapt with no source images, export, and load in the user's own script.

    own_model.py TASK FOLDER [--no-labels] [--home DIR]

TASK is laid out by tasks.py, and FOLDER is written by `plain_resnet.py train`.
"""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

from fields import pacflow
from PIL import Image
from tasks import accuracy


def script(images: Path, folder: Path, *options: object) -> str:
    command = [sys.executable, Path(__file__).with_name("plain_resnet.py"), "predict", images, folder, *options]
    return subprocess.check_output(command, text=True)


def differences(*tables: str) -> tuple[float, int]:
    """The largest gap in confidence, and the number of images that got different classes."""
    ours, theirs = ({row["path"]: row for row in csv.DictReader(table.splitlines())} for table in tables)
    gap = max(abs(float(row["confidence"]) - float(theirs[path]["confidence"])) for path, row in ours.items())
    return round(gap, 5), sum(row["label"] != theirs[path]["label"] for path, row in ours.items())


def measure(args: argparse.Namespace, home: str, scratch: Path) -> dict[str, object]:
    task, folder, name = args.task, args.folder, uuid.uuid4().hex
    (pngs := scratch / "png").mkdir()
    for path in sorted((task / "unlabeled").iterdir())[:200]:
        Image.open(path).save(pngs / f"{path.stem}.png")
    about = [f"--classes={folder / 'labels.txt'}", f"--preprocessing={folder / 'preprocessing.json'}"]
    pacflow(home, "import", folder / "model.pt", f"--name={name}", "--backbone=resnet18", *about)
    found = {"task": task.name, "imported": accuracy(task, pacflow(home, "predict", name, task / "unlabeled"))}
    found["against the script"] = differences(pacflow(home, "predict", name, pngs), script(pngs, folder))

    inputs = [f"--{each}={task / each}" for each in ("unlabeled", "labeled")[: 1 if args.no_labels else 2]]
    started = time.perf_counter()
    run = json.loads(pacflow(home, "run", *inputs, f"--name={name}", f"--from={name}", "--keep-architecture", "--json"))
    found |= {
        "seconds": round(time.perf_counter() - started),
        "candidate": run["candidate"],
        "gate": run["gate"]["decision"],
    }
    found["adapted"] = accuracy(task, pacflow(home, "predict", run["model_uri"], task / "unlabeled"))
    pacflow(home, "export", run["model_uri"], "--format=torch", f"--output={scratch / 'export'}")
    loaded = script(pngs, folder, "--weights", scratch / "export" / "state_dict.safetensors")
    found["exported, against the script"] = differences(pacflow(home, "predict", run["model_uri"], pngs), loaded)
    return found | {key: round(100 * value, 1) for key, value in run["metrics"].items() if key.endswith("/estimate")}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--no-labels", action="store_true")
    parser.add_argument("--home", help="by default a new one")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(measure(args, args.home or f"{scratch}/home", Path(scratch))))
