"""Small tasks for tests: shapes, white on black in the source and tinted on grey in the target."""

import io
import json
import os
import random
import re
import shlex
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import pytest
from PIL import Image, ImageDraw

from pacflow.config.auto import Sizes
from pacflow.config.presets import resolve
from pacflow.config.request import nest
from pacflow.data.inputs import list_inputs
from pacflow.data.preparation import prepare
from pacflow.models.starting import starting_backbone, starting_key
from pacflow.training.fitting import Fitting

CLASSES = ("letter_ell", "letter_tee", "triangle")
CHECKOUT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent
TINY = {"model.backbone": "convnet", "model.image_size": 16, "pretrain.steps": 4, "train.steps": 30}
TINY |= {"train.batch_size": 8, "train.learning_rate": 0.01, "pretrain.batch_size": 4}
SHORT_DEMO = ["demo", "--json", "--set=train.steps=60", "--set=pretrain.steps=10"]
LEARNS = TINY | {"train.steps": 100, "train.learning_rate": 0.003, "augment.flip": False}


def shape(name, seed, target=False):
    draws = random.Random(f"{name}{seed}{target}")
    ground = tuple(draws.randint(30, 70) if target else draws.randint(0, 10) for _ in range(3))
    ink = tuple(draws.randint(150, 255) if target else 255 for _ in range(3))
    image = Image.new("RGB", (32, 32), ground)
    left, top = draws.randint(4, 8), draws.randint(4, 8)
    right, bottom = draws.randint(23, 27), draws.randint(23, 27)
    middle, pen = (left + right) // 2, ImageDraw.Draw(image)
    if name == "triangle":
        pen.polygon([(middle, top), (left, bottom), (right, bottom)], ink)
    elif name == "letter_tee":
        pen.line([(left, top), (right, top), (middle, top), (middle, bottom)], ink, 4)
    else:
        pen.line([(left, top), (left, bottom), (right, bottom)], ink, 4)
    return image


def encoded(image, kind="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def save(image, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path)
    return path


def write_task(root):
    for name in CLASSES:
        for seed in range(12):
            save(shape(name, seed), root / "source" / name / f"{seed}.png")
        for folder, seeds in ("labeled", range(2)), ("validation", range(2, 5)), ("test", range(5, 13)):
            for seed in seeds:
                save(shape(name, seed, True), root / folder / name / f"{seed}.png")
        for seed in range(20, 34):
            save(shape(name, seed, True), root / "unlabeled" / f"{name}-{seed}.png")
    return root


def inputs(root, *extra):
    return {f"data.{name}": str(root / name) for name in ("source", "labeled", "unlabeled", *extra)}


def settings_for(values):
    return resolve(nest({**TINY, **values}), Sizes(100, 60, 3), gpus=values.get("gpus", 0))[0]


def prepared(store, values):
    settings = settings_for(values)
    return prepare(store, list_inputs(store.files, settings.data), settings)


def fitting(store, values, stage="train"):
    settings = settings_for(values)
    start = starting_backbone(store, settings, starting_key(store.files, settings))
    return Fitting(store, settings, prepared(store, values)[0], stage, start)


def options(values):
    return [part for key, value in values.items() for part in ("--set", f"{key}={value}")]


def pacflow(home, *arguments, env=None, program=BIN / "pacflow"):
    environment = os.environ | {"PACFLOW_HOME": str(home)} | (env or {})
    command = [program, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=environment, cwd=home.parent, timeout=900)


def outcome(result):
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def states(found):
    return {path.stem: json.loads(path.read_text())["state"] for path in Path(found["folder"], "steps").iterdir()}


def free_ports(count):
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [listener.getsockname()[1] for listener in listeners]
    for listener in listeners:
        listener.close()
    return ports


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.1)


@contextmanager
def server(command, health, log, env=None, trust=None):
    def answers():
        assert process.poll() is None, log.read_text()
        try:
            return urllib.request.urlopen(health, timeout=2, context=trust).status == 200
        except OSError:
            return False

    environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"} | (env or {})
    with log.open("w") as output:
        process = subprocess.Popen(
            command, stdout=output, stderr=output, env=environment, cwd=log.parent, start_new_session=True
        )
    try:
        wait_until(answers)
        yield
    finally:
        if process.poll() is None:
            os.killpg(process.pid, 9)
        process.wait()


def program(name):
    if found := shutil.which(name):
        return found
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not on PATH")


@contextmanager
def mlflow_server(folder, port, s3_endpoint):
    command = [BIN / "mlflow", "server", "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    command += ["--backend-store-uri", "sqlite:///mlflow.db", "--artifacts-destination", "s3://mlflow"]
    env = {"AWS_ENDPOINT_URL": s3_endpoint, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with server(command, f"http://127.0.0.1:{port}/health", folder / "log", env):
        yield f"http://127.0.0.1:{port}"


@contextmanager
def started(home, *arguments, env=None):
    """The command, in the background."""
    environment = os.environ | {"PACFLOW_HOME": str(home)} | (env or {})
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [BIN / "pacflow", *map(str, arguments)], env=environment, cwd=home.parent, **pipes
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def result_of(process):
    output, errors = process.communicate(timeout=600)
    return subprocess.CompletedProcess(process.args, process.returncode, output, errors)


def documented(page, *programs):
    """A page's commands for these programs, and the YAML files that it shows, by name."""
    text = (CHECKOUT / page).read_text()
    commands = re.findall(rf"^    ((?:{'|'.join(programs)}) .*)", text, re.MULTILINE)
    files = re.findall(r"```yaml\n# (\S+)\n(.*?)```", text, re.DOTALL)
    return [shlex.split(command, comments=True) for command in commands], dict(files)
