"""A real S3 server and a real MLflow server, on loopback."""

import json
import os

import boto3
import pytest
from samples import free_ports, mlflow_server, program, server


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    weed = program("weed")
    folder = tmp_path_factory.mktemp("s3")
    keys = {"accessKey": os.environ["AWS_ACCESS_KEY_ID"], "secretKey": os.environ["AWS_SECRET_ACCESS_KEY"]}
    identity = {"name": "test", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List", "Tagging"]}
    # As Kubeflow confines a profile in its bundled store.
    own = [f"{action}:mlpipeline/private-artifacts/team/*" for action in ("Read", "Write")] + ["List:mlpipeline"]
    profile = {"name": "profile", "credentials": [keys | {"accessKey": "profile-key"}], "actions": own}
    anyone = {"name": "anonymous", "actions": [f"{action}:open" for action in ("Read", "Write", "List")]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity, profile, anyone]}))
    names = [f"{part}.port{grpc}" for part in ("s3", "master", "volume", "filer") for grpc in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    command = [weed, "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
    command += ["-master.volumeSizeLimitMB=256", "-volume.max=100", "-s3", "-s3.port.iceberg=0", "-s3.config=s3.json"]
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    with server(
        [*command, *(f"-{name}={port}" for name, port in ports.items())], f"{endpoint}/healthz", folder / "log"
    ):
        client = boto3.client("s3", endpoint_url=endpoint)
        for bucket in "images", "pacflow", "mlflow", "mlpipeline", "open":
            client.create_bucket(Bucket=bucket)
        yield client


@pytest.fixture(scope="session")
def servers(s3, tmp_path_factory):
    """The variables that point pacflow at both."""
    with mlflow_server(tmp_path_factory.mktemp("mlflow"), *free_ports(1), s3.meta.endpoint_url) as uri:
        yield {
            "AWS_ENDPOINT_URL": s3.meta.endpoint_url,
            "MLFLOW_TRACKING_URI": uri,
            "PACFLOW_STORE": "s3://pacflow/team",
        }


@pytest.fixture
def own_servers(servers, request):
    """With a store that no other test uses."""
    return servers | {"PACFLOW_STORE": f"s3://pacflow/{request.node.originalname}"}
