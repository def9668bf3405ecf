"""How long each command that trains nothing takes on the demo's store."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PACFLOW = Path(sys.executable).with_name("pacflow")
IMAGES = "pacflow-home/demo/handwritten"
COMMANDS = [
    f"predict digits {IMAGES}",
    f"predict digits {IMAGES}/../printed",
    f"suggest digits {IMAGES}",
    f"label digits {IMAGES}",
    f"check --source {IMAGES}/../printed --target {IMAGES} --backbone convnet --set model.image_size=16",
    *("--help", "list", "labels digits"),
    *("compare digits", "promote digits 1", "export digits", "export digits --format onnx --output onnx", "gc"),
    *("schedule list", "compile", "doctor", "settings"),
]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for command in ["demo", *COMMANDS]:
            started = time.perf_counter()
            subprocess.run([PACFLOW, *command.split()], check=True, capture_output=True, stdin=subprocess.DEVNULL)
            print(f"{time.perf_counter() - started:5.1f} s  {command}", flush=True)
