"""What otherwise shows only on a cluster."""

import json
import os

import pytest
import yaml
from in_process import call
from kfp import components, dsl
from kfp.compiler import Compiler

from pacflow.config.cluster import IN_POD, Cluster
from pacflow.errors import UserError
from pacflow.launch.compiling import PIPELINES, compiled
from pacflow.runs.record import RunRecord
from pacflow.steps.configure import configure
from pacflow.store.home import open_store

CLUSTER = {"image": "team/pacflow:1", "gpus": 2, "scratch": "50Gi", "volumes": {"images": "/images"}}
CLUSTER |= {"tolerations": [{"key": "gpu", "operator": "Exists"}], "node_selector": {"pool": "gpu"}}
CLUSTER |= {"env": {"HTTPS_PROXY": "http://proxy:3128"}, "secret_keys": ["NO_PROXY"], "ca_bundle": "trusted"}
NETWORK = {"net-pretrain", "network", "replica", "network-2", "replica-2"}
TRAINING = {"pretrain", "baseline", "train", "finetune", "own", "own-replica", "teach", *NETWORK}
SCORING = {"inspect", "shortlist", "choose", "evaluate", "analyze", "gate"}


class Spec:
    def __init__(self, kind, nodes):
        self.kind, self.nodes, self.text = kind, nodes, compiled(kind, Cluster(**CLUSTER, nodes=nodes)).decode()
        self.pipeline, platform = yaml.load_all(self.text, yaml.CSafeLoader)
        self.kubernetes = platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"]
        self.components = self.pipeline["components"]

    def tasks(self):
        """Each with its group, and its own component."""
        for group in (self.pipeline["root"], *self.components.values()):
            for task in group.get("dag", {}).get("tasks", {}).values():
                yield group, task, self.components[task["componentRef"]["name"]]

    def steps(self):
        for _, task, component in self.tasks():
            if label := component.get("executorLabel"):
                container = self.pipeline["deploymentSpec"]["executors"][label]["container"]
                yield task["taskInfo"]["name"], task, container, self.kubernetes[label]


def parameters(holder, field):
    return holder.get(field, {}).get("parameters", {})


@pytest.fixture(scope="module", params=[(kind, nodes) for kind in PIPELINES for nodes in (1, 2)], ids=str)
def spec(request):
    return Spec(*request.param)


def test_every_input_is_passed_and_none_dangles(spec):
    for group, task, component in spec.tasks():
        given = parameters(task, "inputs")
        loop_item = {task.get("parameterIterator", {}).get("itemInput")}
        assert parameters(component, "inputDefinitions").keys() - loop_item == given.keys()
        for source in given.values():
            if outer := source.get("componentInputParameter"):
                assert outer in parameters(group, "inputDefinitions")
            if sibling := source.get("taskOutputParameter"):
                assert sibling["producerTask"] in group["dag"]["tasks"]
            constant = str(source.get("runtimeValue", {}).get("constant", ""))
            assert "{{$" not in constant or constant == dsl.PIPELINE_JOB_ID_PLACEHOLDER
    assert "IfPresent" not in spec.text
    assert '"Concat"' not in spec.text


def test_steps_are_uncached_pinned_and_get_credentials_only_from_the_secret(spec):
    for _, task, container, kubernetes in spec.steps():
        assert not task["cachingOptions"].get("enableCache")
        assert container["image"] == CLUSTER["image"]
        assert "pip install" not in " ".join(container["command"])
        assert [secret["optional"] for secret in kubernetes["secretAsEnv"]] == [True]
        assert "NO_PROXY" in [key["envVar"] for key in kubernetes["secretAsEnv"][0]["keyToEnv"]]
        variables = {variable["name"]: variable["value"] for variable in container["env"]}
        trusting = {"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "AWS_CA_BUNDLE"}
        assert variables.keys() == {IN_POD, "OMP_NUM_THREADS", "HTTPS_PROXY", *trusting}
        assert {variables[name] for name in trusting} == {f"{kubernetes['configMapAsVolume'][0]['mountPath']}/ca.crt"}
    assert os.environ["AWS_SECRET_ACCESS_KEY"] not in spec.text
    form = parameters(spec.pipeline["root"], "inputDefinitions")
    assert len(form) == (1 if spec.kind == "study" else 10)
    assert all(field["defaultValue"] == "" for field in form.values())


def test_only_gpu_steps_ask_for_gpus_and_they_retry_for_longer_than_they_train(spec):
    for name, task, container, kubernetes in spec.steps():
        wanted = "1" if name in SCORING else "2" if name in TRAINING and spec.nodes == 1 else None
        if name == "run-cells":
            wanted = "2" if spec.nodes == 1 else "1"
        accelerator = container["resources"].get("accelerator", {})
        assert accelerator.get("resourceCount") == wanted, name
        if wanted:
            assert accelerator["resourceType"] == "nvidia.com/gpu"
            mounts = [(m["mountPath"], m.get("medium"), m["sizeLimit"]) for m in kubernetes["emptyDirMounts"]]
            assert mounts == [("/tmp/pacflow", None, "50Gi"), ("/dev/shm", "Memory", "4Gi")]
            assert kubernetes["tolerations"]
        memory = [container["resources"][f"resourceMemory{kind}"] for kind in ("Request", "Limit")]
        assert memory == (["12288Mi", "24Gi"] if wanted or name == "prepare" else ["6Gi", "6Gi"])
        if name not in ("configure", "plan-study", "close", "summarize"):
            assert int(task["retryPolicy"]["backoffMaxDuration"][:-1]) >= 7 * 86_400
            assert "policy" not in task["retryPolicy"]  # a server before 2.18 would refuse the upload


def test_the_order_and_the_exit_handler(spec):
    tasks = {name: task for name, task, _, _ in spec.steps()}
    last = tasks["summarize" if spec.kind == "study" else "close"]
    assert last["triggerPolicy"]["strategy"] == "ALL_UPSTREAM_TASKS_COMPLETED"
    assert ("parallelismLimit" in spec.text) == (spec.kind == "study")
    if spec.kind == "study":  # one task a batch, whatever its cells have
        assert tasks.keys() == {"plan-study", "run-cells", "summarize"}
        assert 0 < parameters(tasks["plan-study"], "inputs")["batches"]["runtimeValue"]["constant"] <= 100
        return
    assert set(tasks["register"]["dependentTasks"]) >= {"evaluate", "analyze"}
    waits_for = {name: set(task.get("dependentTasks", ())) for name, task in tasks.items()}
    assert waits_for["baseline"] == waits_for["pretrain"] == waits_for["net-pretrain"]  # so they train side by side
    assert waits_for["network"] == waits_for["replica"] != waits_for["train"]


def test_a_component_goes_alone_into_another_pipeline(home, tmp_path):
    call("compile", "--output", tmp_path, "--image", "team/pacflow@sha256:abc")
    first, second = (
        components.load_component_from_file(f"{tmp_path}/components/{n}.yaml") for n in ("configure", "prepare")
    )

    @dsl.pipeline
    def theirs():
        second(run=first(job=dsl.PIPELINE_JOB_ID_PLACEHOLDER, source="s3://a", unlabeled="s3://b").output)

    Compiler().compile(theirs, f"{tmp_path}/theirs.yaml")
    assert (tmp_path / "theirs.yaml").read_text().count("image: team/pacflow@sha256:abc") == 2


@pytest.mark.parametrize("image", ["pacflow", "pacflow:latest", "registry:5000/pacflow"])
def test_an_image_that_can_change_is_refused(home, image):
    with pytest.raises(UserError, match="version tag"):
        call("compile", "--image", image)


@pytest.mark.parametrize(
    ("form", "overrides", "message"),
    [
        ({}, "train.stpes=5", "Did you mean train.steps?"),
        ({}, "gpus=8", "compiled with gpus=2"),
        ({}, "name='open", "No closing quotation"),
        ({"data.source": "photos"}, "", "Write s3://bucket/prefix"),
    ],
)
def test_the_first_step_checks_the_form(home, task, monkeypatch, form, overrides, message):
    monkeypatch.setenv(IN_POD, json.dumps(CLUSTER))
    form = {"data.source": f"{task}/source", "data.unlabeled": f"{task}/unlabeled"} | form
    with pytest.raises(SystemExit, match="PACFLOW_STORE is not set"):
        configure("job", False, form, overrides)
    monkeypatch.setenv("PACFLOW_STORE", f"{home}/store")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{home}/mlflow.db")
    with pytest.raises(SystemExit):
        configure("job", False, form, overrides)
    assert message in RunRecord.of_job(open_store(), "job").statuses()["configure"].note
