"""Faults lose nothing."""

import os
import random
import select
import shutil
import socket
import socketserver
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path

import pytest
from in_process import at_home, call, call_json
from mlflow import MlflowClient
from samples import TINY, free_ports, inputs, mlflow_server, options, outcome, pacflow, result_of, started, wait_until

from pacflow.errors import RunError
from pacflow.registry.lookup import find_model
from pacflow.registry.versions import all_versions
from pacflow.runs.ownership import owning
from pacflow.runs.record import TRAINING_STEPS, RunRecord
from pacflow.runs.transitions import create_run
from pacflow.store.home import open_store

pytestmark = pytest.mark.services
SLOW_DOWN = b"<Error><Code>SlowDown</Code></Error>"


def newest_run():
    return RunRecord((open_store() / "runs").children()[-1].uri)


def reaches(process, steps, earlier_runs):
    """Waits for one of these steps to begin, and one that trains to get under way."""
    begun = []

    def there():
        assert process.poll() is None, process.stderr.read()
        if len((open_store() / "runs").children()) > earlier_runs:
            for step, status in newest_run().statuses().items():
                if step in steps and (step not in TRAINING_STEPS or status.done or status.state != "running"):
                    begun.append(step)
        return begun

    wait_until(there, 300)
    return begun[0]


def weights(name):
    model = find_model(name)
    return model.backbone_file.read(), model.classifier_file.read()


def test_killed_in_every_step_it_resumes_in_one_mlflow_run_with_the_same_weights(own_servers, task, tmp_path):
    values = TINY | inputs(task) | {"train.steps": 200, "pretrain.steps": 200, "checkpoint_seconds": 0.3}
    arguments, draws, mlflow = (
        ["run", "--name=killed", *options(values)],
        random.Random(0),
        MlflowClient(own_servers["MLFLOW_TRACKING_URI"]),
    )
    steps = {
        "configure",
        "prepare",
        "baseline",
        "pretrain",
        "train",
        "evaluate",
        "analyze",
        "register",
        "gate",
        "report",
    }
    with at_home(tmp_path / "home", own_servers):
        for attempt in range(len(steps)):
            with started(tmp_path / "home", *arguments) as process:
                step = reaches(process, steps, attempt)  # whichever of them kfp takes next
                time.sleep(draws.uniform(0, 0.1 if step in ("evaluate", "gate") else 0.4))
            steps.remove(step)
        found, resumed = outcome(pacflow(tmp_path / "home", *arguments, "--json")), weights("killed")
        assert not (open_store() / "active").children()
    runs = mlflow.search_runs([mlflow.get_run(found["run_id"]).info.experiment_id])
    assert [run.info.run_id for run in runs if "pacflow.folder" in run.data.tags] == [found["run_id"]]
    assert {run.info.status for run in runs} == {"FINISHED"}
    assert found["model_uri"] == "models:/killed/1"
    with at_home(tmp_path / "undisturbed"):
        call(*arguments)
        assert weights("killed") == resumed


def test_training_goes_on_while_mlflow_is_down_for_two_minutes(s3, task, tmp_path):
    (port,), steps = free_ports(1), 2000
    env = {"MLFLOW_TRACKING_URI": f"http://127.0.0.1:{port}", "AWS_ENDPOINT_URL": s3.meta.endpoint_url}
    arguments = ["run", "--json", *options(TINY | inputs(task) | {"train.steps": steps, "train.learning_rate": 0.001})]
    with at_home(tmp_path / "home", env):
        first_life = mlflow_server(tmp_path, port, s3.meta.endpoint_url)
        first_life.__enter__()
        with started(tmp_path / "home", *arguments) as process:
            try:
                reaches(process, ["train"], 0)
            finally:
                first_life.__exit__(None, None, None)
            back = time.monotonic() + 120
            wait_until(lambda: newest_run().statuses()["train"].state == "done", 300)
            time.sleep(max(0, back - time.monotonic()))
            with mlflow_server(tmp_path, port, s3.meta.endpoint_url) as uri:
                found, mlflow = outcome(result_of(process)), MlflowClient(uri)
                experiment = mlflow.get_run(found["run_id"]).info.experiment_id
                (curve,) = mlflow.search_runs([experiment], "attributes.run_name = 'train'")
                points = mlflow.get_metric_history(curve.info.run_id, "loss_source")
    assert sorted(point.step for point in points) == list(range(steps // 50, steps + 1, steps // 50))


@pytest.fixture
def relay(s3):
    """In front of the real S3 server. `fate` says what becomes of each request."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with (
                socket.create_connection(("127.0.0.1", int(s3.meta.endpoint_url.rpartition(":")[2]))) as far,
                suppress(OSError),
            ):
                while content := (source := select.select([self.request, far], [], [])[0][0]).recv(65536):
                    fate = server.fate() if content.startswith((b"GET ", b"PUT ", b"HEAD ")) else "pass"
                    if fate == "throttle":
                        head = (
                            f"HTTP/1.1 503 Slow Down\r\nConnection: close\r\nContent-Length: {len(SLOW_DOWN)}\r\n\r\n"
                        )
                        self.request.sendall(head.encode() + SLOW_DOWN)
                    if fate != "pass":
                        return
                    (self.request if source is far else far).sendall(content)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads, server.fate = True, lambda: "pass"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_s3_that_goes_down_fails_the_run_clearly_and_throttling_only_slows_it(own_servers, relay, task, tmp_path):
    arguments = [
        "run",
        "--json",
        "--name=outage",
        *options(TINY | inputs(task) | {"train.steps": 300, "checkpoint_seconds": 0.5}),
    ]
    through_relay = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{relay.server_address[1]}"}
    with at_home(tmp_path / "home", own_servers):
        with started(tmp_path / "home", *arguments, env=through_relay | {"AWS_MAX_ATTEMPTS": "2"}) as process:
            reaches(process, ["train"], 0)
            relay.fate = lambda: "drop"
            failed = result_of(process)
        assert (failed.returncode, "Traceback" in failed.stderr) == (1, False)
        assert "S3 did not answer" in failed.stderr
        assert "same command again" in failed.stderr
        cut_short, fates, draws = newest_run().plan.tracked.run_id, [], random.Random(0)
        relay.fate = lambda: fates.append("throttle" if draws.random() < 0.04 else "pass") or fates[-1]
        assert outcome(pacflow(tmp_path / "home", *arguments, env=through_relay))["run_id"] == cut_short
        assert fates.count("throttle") > 5
        secret = os.environ["AWS_SECRET_ACCESS_KEY"].encode()
        assert not any(secret in file.read() for file in open_store().walk())
        assert not any(secret in path.read_bytes() for path in tmp_path.glob("home/logs/*"))


def test_a_full_disk_is_named_and_the_run_goes_on_once_there_is_room(task, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=600k", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("a small disk cannot be mounted here")
    try:
        with at_home(tmp_path / "home", {"PACFLOW_STORE": str(disk)}):
            with pytest.raises(RunError, match="The disk is full"):
                call("run", *options(TINY | inputs(task)))
            assert not all_versions()
            subprocess.run(["mount", "-o", "remount,size=20m", disk], check=True)
            assert call_json("run", *options(TINY | inputs(task)))["champion"]
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"model.head_width": 10**12}, "too little memory. Lower"),
        ({"model.backbone": "resnet10t", "model.image_size": 32}, "could not be loaded.*--weights FILE"),
    ],
)
def test_other_faults_name_their_fix_and_register_nothing(home, task, values, message):
    with pytest.raises(RunError, match=message):
        call("run", *options(TINY | inputs(task) | values))
    assert not all_versions()


def test_a_checkpoint_with_a_few_wrong_bytes_is_named_and_its_fix_works(home, task, monkeypatch):
    arguments = ["run", *options(TINY | inputs(task) | {"checkpoint_seconds": 0})]
    with monkeypatch.context() as patch, pytest.raises(RunError):
        patch.setattr("pacflow.training.fitting.serialize", None)
        call(*arguments)
    checkpoints = list(Path(open_store().uri).rglob("checkpoint.safetensors"))
    for path in checkpoints:
        path.write_bytes(path.read_bytes()[:-100] + bytes(range(100)))
    with pytest.raises(RunError, match=r"checkpoint\.safetensors is damaged\. Delete it"):
        call(*arguments)
    assert not all_versions()
    for path in checkpoints:
        path.unlink()
    assert call_json(*arguments)["champion"]


def test_an_s3_that_never_answers_fails_the_run(task, tmp_path):
    with socket.create_server(("127.0.0.1", 0), backlog=64) as silent:
        env = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{silent.getsockname()[1]}", "PACFLOW_STORE": "s3://pacflow/any"}
        failed = pacflow(tmp_path / "home", "run", *options(TINY | inputs(task)), env=env)
        silent.setblocking(False)
        connections = 0
        with suppress(BlockingIOError):
            while True:
                silent.accept()[0].close()
                connections += 1
    assert (failed.returncode, "S3 did not answer" in failed.stderr, connections) == (1, True, 2)


def test_gc_frees_a_disk_that_is_full(task, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=40m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("a small disk cannot be mounted here")
    try:
        with at_home(disk / "home"):
            call("run", "--name=full", *options(TINY | inputs(task)))
            with owning(create_run(open_store(), {})):  # its process is gone, and its ending cannot be written
                pass
            (open_store() / f"results/train/{'0' * 32}/checkpoint.safetensors").write(bytes(2_000_000))
        with suppress(OSError), (disk / "filler").open("wb", buffering=0) as filler:
            while True:
                filler.write(bytes(4096))
        assert shutil.disk_usage(disk).free == 0
        assert "Freed 2.0 MB" in pacflow(disk / "home", "gc", "--yes").stdout
        assert pacflow(disk / "home", "predict", "full", task / "test").returncode == 0
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)
