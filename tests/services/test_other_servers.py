"""Servers that differ from the newest and the most obliging: an older Kubeflow, and stores with rules of their own."""

import http.client
import json
import os
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import yaml
from samples import CHECKOUT, pacflow, program

from pacflow.config.cluster import Cluster
from pacflow.launch.compiling import PIPELINES, compiled

pytestmark = pytest.mark.services
PARSE_STRICTLY = """
import json, sys
from google.protobuf.json_format import ParseDict
sys.path[:0] = [f"{sys.argv[1]}/kfp/{name}" for name in ("pipeline_spec", "kubernetes")]
import kubernetes_executor_config_pb2 as kubernetes
from kfp.pipeline_spec import pipeline_spec_pb2 as spec
assert spec.__file__.startswith(sys.argv[1]) and kubernetes.__file__.startswith(sys.argv[1])
pipeline, platform = json.load(sys.stdin)
ParseDict(pipeline, spec.PipelineSpec()), ParseDict(platform, spec.PlatformSpec())
ParseDict(pipeline["deploymentSpec"], spec.PipelineDeploymentConfig())
for executor in platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"].values():
    ParseDict(executor, kubernetes.KubernetesExecutorConfig())
"""


def test_kubeflow_pipelines_2_16_knows_every_field_of_the_compiled_pipelines(tmp_path):
    old = ["kfp-pipeline-spec==2.16.0", "kfp-kubernetes==2.16.0"]
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", tmp_path, *old], check=True)
    (tmp_path / "kfp/__init__.py").touch()  # so that it hides the installed one

    def complaint(kind, **more):
        cluster = {"gpus": 1, "scratch": "1Gi", "ca_bundle": "ca", "volumes": {"a": "/a"}, "pull_secret": "registry"}
        cluster |= {"nodes": 2, "tolerations": [{"key": "gpu"}], "node_selector": {"pool": "gpu"}, **more}
        given = json.dumps(list(yaml.load_all(compiled(kind, Cluster(image="a:1", **cluster)), yaml.CSafeLoader)))
        command = [sys.executable, "-c", PARSE_STRICTLY, tmp_path]
        return subprocess.run(command, input=given, cwd=tmp_path, capture_output=True, text=True).stderr

    assert [complaint(kind, scratch_class="fast") for kind in PIPELINES] == [""] * 3
    assert 'no field named "policy"' in complaint("run", retry_any_failure=True)


@contextmanager
def in_front_of(endpoint, change):
    """A proxy. `change` may alter a request's headers, or return a status to refuse it with."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def forward(self):
            content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, headers, body = change(self.headers), [("Content-Length", "0")], b""
            if not status:
                connection = http.client.HTTPConnection(endpoint.removeprefix("http://"))
                connection.request(self.command, self.path, content, dict(self.headers))
                answer = connection.getresponse()
                status, body = answer.status, answer.read()
                headers = [pair for pair in answer.getheaders() if pair[0] != "Transfer-Encoding"]
                headers += [("Content-Length", str(len(body)))] * (not answer.getheader("Content-Length"))
            self.send_response_only(status)
            for pair in headers:
                self.send_header(*pair)
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_PUT = do_HEAD = do_POST = do_DELETE = forward

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{proxy.server_port}"
        proxy.shutdown()


def store_check(tmp_path, **env):
    result = pacflow(tmp_path / "home", "doctor", "--gpus=0", env={"PACFLOW_STORE": "s3://pacflow/checked"} | env)
    return result.stdout.splitlines()[0]


def test_a_store_that_refuses_checksums_is_sent_none(s3, tmp_path):
    def refuse(headers):
        return 501 if any("checksum" in name.lower() for name in headers) else None

    with in_front_of(s3.meta.endpoint_url, refuse) as endpoint:
        assert store_check(tmp_path, AWS_ENDPOINT_URL=endpoint).startswith("ok")
        always = {"AWS_REQUEST_CHECKSUM_CALCULATION": "when_supported"}
        assert store_check(tmp_path, AWS_ENDPOINT_URL=endpoint, **always).startswith("FAILED")


def test_doctor_finds_a_store_that_ignores_conditions(s3, tmp_path):
    def drop(headers):
        """The anonymous user may write to this bucket, so the signature can go too."""
        for name in "If-Match", "If-None-Match", "Authorization":
            del headers[name]

    with in_front_of(s3.meta.endpoint_url, drop) as endpoint:
        found = store_check(tmp_path, AWS_ENDPOINT_URL=endpoint, PACFLOW_STORE="s3://open/store")
    assert "ignores conditional writes" in found


def test_a_profiles_keys_open_the_charts_default_store(s3, tmp_path):
    def default_store(*values):
        command = [program("helm"), "template", CHECKOUT / "charts/pacflow", "--namespace=team", *values]
        found = subprocess.check_output([*command, "--show-only=templates/configmap.yaml"], env=os.environ)
        return yaml.safe_load(found)["data"]["PACFLOW_STORE"]

    keys = {"AWS_ENDPOINT_URL": s3.meta.endpoint_url, "AWS_ACCESS_KEY_ID": "profile-key"}
    assert store_check(tmp_path, PACFLOW_STORE=default_store("--set=kubeflow.multiUser=true"), **keys).startswith("ok")
    assert "AccessDenied" in store_check(tmp_path, PACFLOW_STORE=default_store(), **keys)


def test_the_cuda_12_image_has_the_oldest_pytorch_that_is_allowed():
    locked, allowed = Path(CHECKOUT, "docker/torch-cuda12.txt").read_text(), Path(CHECKOUT, "setup.cfg").read_text()
    oldest = [line.replace("==", ">=") for line in locked.splitlines() if line.startswith("torch")]
    assert [f"    {line}\n" in allowed for line in oldest] == [True, True]
    assert "nvidia-cuda-runtime-cu12" in locked
