"""The image, on a Docker engine of the test's own. debootstrap and micromamba make its base, with no registry."""

import json
import os
import shutil
import signal
import ssl
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import docker
import pytest
import requests
from mlflow import MlflowClient
from samples import SHORT_DEMO, TINY, free_ports, inputs, options, outcome, pacflow, program, started, wait_until

pytestmark = pytest.mark.services
CHECKOUT = Path(__file__).parents[2]
IMAGE = "pacflow:test"
IN_DOCKER = ["--runner=docker", f"--image={IMAGE}"]
SECRETS = dict.fromkeys(("S3_SECRET", "DATABASE_PASSWORD", "PACFLOW_UI_TOKEN"), "dummy-secret-value")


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
    system = ["debootstrap", "--variant=minbase", "--include=ca-certificates", "bookworm", root]
    python = [program("micromamba"), "create", "--yes", "--channel=conda-forge", f"--prefix={root}/opt/python"]
    python += ["--relocate-prefix=/opt/python", f"python={(CHECKOUT / '.python-version').read_text().strip()}"]
    for command in system, python:
        subprocess.run(command, check=True, capture_output=True)
    shutil.copy(ssl.get_default_verify_paths().cafile, root / "etc/trusted.crt")
    subprocess.run(["tar", "-C", root, "--exclude=var/cache", "-cf", f"{root}.tar", "."], check=True)
    variables = {
        name: value for name, value in os.environ.items() if name.startswith("HF_HUB_") and "OFFLINE" not in name
    }
    variables |= dict.fromkeys(("PIP_CERT", "SSL_CERT_FILE"), "/etc/trusted.crt")
    variables["PATH"] = "/opt/python/bin:/usr/sbin:/usr/bin"
    changes = [f"ENV {name}={value}" for name, value in variables.items()]
    client.api.import_image_from_file(f"{root}.tar", "base", "1", changes=changes)
    build_image(client, IMAGE)


def build_image(client, tag, **values):
    arguments = {
        "dockerfile": "docker/Dockerfile",
        "buildargs": {"BASE_IMAGE": "base:1", **values},
        "network_mode": "host",
    }
    events = list(client.api.build(str(CHECKOUT), tag, rm=True, decode=True, **arguments))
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
    assert len(list(created)) == 23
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


def test_the_loader_looks_where_gke_mounts_the_driver(engine, tmp_path):
    (tmp_path / "lib64").mkdir()
    shutil.copy(next(Path("/usr/lib").glob("*/libz.so.1")), tmp_path / "lib64/libcuda.so.1")
    tmp_path.chmod(0o755)
    command = ["python3", "-c", "import ctypes; print(ctypes.CDLL('libcuda.so.1')._name)"]
    mounted = {"volumes": [f"{tmp_path}:/usr/local/nvidia:ro"], "network_mode": "none"}
    assert engine.containers.run(IMAGE, command, remove=True, **mounted) == b"libcuda.so.1\n"


def test_with_baked_weights_the_default_recipe_needs_no_network(engine, task):
    build_image(engine, "pacflow:baked", WEIGHTS="vit_small_patch14_dinov2.lvd142m resnet18.tv_in1k")
    short = {"model.image_size": 28, "network.enabled": True, "network.train.steps": 4, "network.more_steps": 0}
    values = short | {"train.steps": 10, "replicas": 1} | inputs(Path("/images"))
    task.chmod(0o755)
    confined = {"network_mode": "none", "volumes": [f"{task}:/images:ro"], "read_only": True, "tmpfs": {"/tmp": ""}}
    found = json.loads(
        engine.containers.run("pacflow:baked", ["pacflow", "run", "--json", *options(values)], remove=True, **confined)
    )
    assert {"candidate/adapted/estimate", "candidate/network/estimate"} <= found["metrics"].keys()


def compose(**env):
    command = [program("docker-compose"), "--file", CHECKOUT / "docker/compose.yaml", "config", "--format=json"]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | {"IMAGES": "/images"} | env)


def test_the_compose_file_is_valid_and_has_no_default_password():
    assert "choose" in compose().stderr
    services = json.loads(compose(**SECRETS).stdout)["services"].values()
    assert {port["host_ip"] for service in services for port in service.get("ports", [])} == {"127.0.0.1"}


@contextmanager
def postgres(port, user, password):
    """It will not run as root, and another user may not enter the checkout, so one from there is copied."""
    with tempfile.TemporaryDirectory() as folder:
        prefix = Path(program("postgres")).resolve().parents[1]
        if prefix.is_relative_to("/usr"):
            Path(folder, "bin").symlink_to(prefix / "bin")
        else:
            parts = "bin/postgres", "bin/initdb", "lib", "share"
            subprocess.run(["cp", "-a", "--parents", *parts, folder], cwd=prefix, check=True)
        Path(folder, "password").write_text(password)
        shutil.chown(folder, "nobody")
        own = {"user": "nobody", "cwd": folder, "env": {"LC_ALL": "C"}, "stdout": subprocess.DEVNULL}
        subprocess.run(
            ["bin/initdb", "-D", "data", "-U", user, "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8"],
            check=True,
            **own,
        )
        subprocess.run(
            ["bin/postgres", "--single", "-D", "data", "postgres"],
            input=f"CREATE DATABASE {user}".encode(),
            check=True,
            **own,
        )
        with subprocess.Popen(
            ["bin/postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", folder], **own
        ) as server:
            try:
                wait_until(
                    lambda: (
                        "ready" in Path(folder, "data/postmaster.pid").read_text()
                        if Path(folder, "data/postmaster.pid").exists()
                        else False
                    )
                )
                yield
            finally:
                server.send_signal(signal.SIGQUIT)


def test_a_run_through_the_services_of_the_compose_file(engine, s3, tmp_path):
    """On the host's loopback, since no bridge can be made. SeaweedFS and PostgreSQL are not from their images."""
    database, mlflow, page = free_ports(3)
    text = compose(**SECRETS).stdout.replace("http://s3:8333", s3.meta.endpoint_url).replace("0.0.0.0", "127.0.0.1")
    text = text.replace("5000", str(mlflow)).replace("8080", str(page)).replace("@database/", f"@database:{database}/")
    services, started = json.loads(text)["services"], []

    def start(name, **more):
        service = services[name]
        own = {
            key: os.environ[key] for key in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_EC2_METADATA_DISABLED")
        }
        confined = {key: service[key] for key in ("read_only", "cap_drop")}
        confined["tmpfs"] = dict(entry.split(":") for entry in service["tmpfs"])
        network = {"network_mode": "host", "extra_hosts": dict.fromkeys(services, "127.0.0.1")}
        environment = service["environment"] | own
        started.append(
            engine.containers.run(
                IMAGE, service["command"], detach=True, environment=environment, **confined, **network, **more
            )
        )
        return started[-1]

    def wait_for(container, port):
        def answers():
            container.reload()
            assert container.status != "exited", container.logs().decode()[-2000:]
            with suppress(requests.ConnectionError):
                return requests.get(f"http://127.0.0.1:{port}/health", timeout=30).ok

        wait_until(answers, 300)

    account = services["database"]["environment"]
    with postgres(database, account["POSTGRES_USER"], account["POSTGRES_PASSWORD"]):
        try:
            assert start("buckets").wait()["StatusCode"] == 0
            wait_for(start("mlflow"), mlflow)
            wait_for(ui := start("page", volumes=[f"{tmp_path}:/images:ro", "state:/state"]), page)
            status, (output, errors) = ui.exec_run(["pacflow", *SHORT_DEMO], demux=True)
            assert status == 0, errors.decode()[-2000:]
            client = MlflowClient(f"http://127.0.0.1:{mlflow}")
            assert client.get_model_version_by_alias("digits", "champion").run_id == json.loads(output)["run_id"]
        finally:
            for container in started:
                container.remove(force=True)
