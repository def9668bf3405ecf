"""The image, on a Docker engine of the test's own. Its base is made with debootstrap, so no registry is needed."""

import json
import os
import shutil
import ssl
import subprocess
import tempfile
from pathlib import Path

import docker
import pytest
from mlflow import MlflowClient
from samples import TINY, inputs, options, outcome, pacflow, program, started, wait_until

pytestmark = pytest.mark.services
CHECKOUT = Path(__file__).parents[2]
IMAGE = "pacflow:test"
IN_DOCKER = ["--runner=docker", f"--image={IMAGE}"]


@pytest.fixture(scope="module")
def engine():
    if os.geteuid() or not (shutil.which("dockerd") and shutil.which("debootstrap")):
        pytest.skip("an engine of its own needs root, dockerd and debootstrap")
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
        host = f"unix://{folder}/socket"
        places = f"-H {host} --data-root {folder}/data --exec-root {folder}/run --pidfile {folder}/pid"
        no_network = "--bridge=none --iptables=false --ip-forward=false --ip-masq=false"
        with subprocess.Popen(["dockerd", *places.split(), *no_network.split()], stdout=log, stderr=log) as daemon:
            try:
                wait_until(lambda: daemon.poll() is not None or "API listen on" in Path(log.name).read_text())
                if daemon.poll() is not None:
                    pytest.skip(f"dockerd does not start here: {Path(log.name).read_text()[-300:]}")
                client = docker.DockerClient(host, timeout=1200)
                build(client, Path(folder, "base"))
                client.env = {"DOCKER_HOST": host}
                yield client
            finally:
                daemon.terminate()
                daemon.wait()
                subprocess.run(["umount", f"{folder}/run/netns/default"], capture_output=True)  # the engine leaves it


def build(client, root):
    packages = "--include=python3,python3-venv,ca-certificates"
    subprocess.run(["debootstrap", "--variant=minbase", packages, "bookworm", root], check=True, capture_output=True)
    shutil.copy(ssl.get_default_verify_paths().cafile, root / "etc/trusted.crt")
    subprocess.run(["tar", "-C", root, "--exclude=var/cache", "-cf", f"{root}.tar", "."], check=True)
    client.api.import_image_from_file(
        f"{root}.tar", "base", "1", changes=["ENV PIP_CERT=/etc/trusted.crt PATH=/usr/sbin:/usr/bin"]
    )
    arguments = {"dockerfile": "docker/Dockerfile", "buildargs": {"BASE_IMAGE": "base:1"}, "network_mode": "host"}
    events = list(client.api.build(str(CHECKOUT), IMAGE, rm=True, decode=True, **arguments))
    assert "error" not in events[-1], "".join(event.get("stream", "") for event in events[-30:])


def test_the_demo_runs_in_containers(engine, own_servers, tmp_path):
    result = pacflow(
        tmp_path / "home", "demo", "--json", "--set=name=contained", *IN_DOCKER, env=own_servers | engine.env
    )
    found = outcome(result)
    assert found["metrics"]["gain"] > 0.02
    assert MlflowClient(own_servers["MLFLOW_TRACKING_URI"]).get_run(found["run_id"]).info.status == "FINISHED"
    created = engine.events(
        since=1,
        until=int(Path(found["report"]).stat().st_mtime) + 1,
        filters={"event": "create", "label": f"pacflow.run={found['folder'].rpartition('/')[2]}"},
        decode=True,
    )
    assert len(list(created)) == 20
    assert engine.containers.list(all=True) == []


def test_a_step_that_fails_in_a_container_fails_the_run(engine, own_servers, task, tmp_path):
    values = TINY | inputs(task) | {"name": "fails", "pretrain.learning_rate": 1e30}
    result = pacflow(tmp_path / "home", "run", *options(values), *IN_DOCKER, env=own_servers | engine.env)
    assert (result.returncode, "The pretrain step failed. Training diverged" in result.stderr) == (1, True)
    mlflow = MlflowClient(own_servers["MLFLOW_TRACKING_URI"])
    assert [run.info.status for run in mlflow.search_runs([mlflow.get_experiment_by_name("fails").experiment_id])] == [
        "FAILED"
    ]


def test_killing_the_command_leaves_no_container(engine, task, tmp_path):
    with started(
        tmp_path / "home", "run", *options(TINY | inputs(task) | {"pretrain.steps": 10**6}), *IN_DOCKER, env=engine.env
    ):
        wait_until(lambda: list(tmp_path.glob("home/store/runs/*/steps/pretrain.json")))
    wait_until(lambda: not engine.containers.list(all=True, ignore_removed=True), 30)


def test_any_user_and_a_read_only_root(engine):
    assert engine.images.get(IMAGE).attrs["Config"]["User"] == "65532:65532"
    command = "pacflow demo --json --set train.steps=2 --set pretrain.steps=2"
    confined = {
        "user": "123456:0",
        "read_only": True,
        "tmpfs": {"/tmp": ""},
        "cap_drop": ["ALL"],
        "network_mode": "none",
    }
    assert json.loads(engine.containers.run(IMAGE, command, remove=True, **confined))["champion"]


def test_the_compose_file_is_valid_and_has_no_default_password():
    command = [program("docker-compose"), "--file", CHECKOUT / "docker/compose.yaml", "config", "--format=json"]
    assert (
        "choose"
        in subprocess.run(command, capture_output=True, text=True, env=os.environ | {"IMAGES": "/images"}).stderr
    )
    env = dict.fromkeys(("S3_SECRET", "DATABASE_PASSWORD", "PACFLOW_UI_TOKEN"), "dummy") | {"IMAGES": "/images"}
    services = json.loads(subprocess.check_output(command, env=os.environ | env))["services"].values()
    assert {port["host_ip"] for service in services for port in service.get("ports", [])} == {"127.0.0.1"}
