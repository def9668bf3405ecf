"""deploy, submit and schedule, through the real kfp client."""

from pathlib import Path

import pytest
from in_process import call, call_json
from kubeflow_double import violations

from pacflow.api.doctor import _weights_of as weights_of
from pacflow.api.doctor import examine
from pacflow.errors import RunError, UserError
from pacflow.pipelines.graphs import FORM, OVERRIDES
from pacflow.runs.request import read_form

IMAGE = "--image=team/pacflow:1"
INPUTS = ["--source=s3://images/old photos", "--labeled=s3://images/few", "--unlabeled=s3://images/many"]


@pytest.fixture(params=["one user", "several users"])
def api(request, kubeflow, home, monkeypatch):
    monkeypatch.setenv("KF_PIPELINES_ENDPOINT", kubeflow.host)
    monkeypatch.setattr("pacflow.launch.submission._POLL_SECONDS", 0)
    if request.param == "several users":
        kubeflow.multi_user, kubeflow.token = True, "dummy-token"
        monkeypatch.setenv("PACFLOW_KUBEFLOW_TOKEN", "dummy-token")
        monkeypatch.setenv("PACFLOW_NAMESPACE", "team")
    for number in range(3):  # other people's, which fill the first page
        kubeflow.add("pipelines", {"name": f"other {number}", "namespace": "team" if kubeflow.multi_user else None})
    return kubeflow


def test_the_double_can_tell_an_invalid_request(kubeflow):
    if not kubeflow.specification:
        pytest.skip("Kubeflow's specification is not beside the checkout, so no request was held to it")
    assert violations(kubeflow.specification, "post", "/apis/v2beta1/runs", {}, {"catch_up": True})
    assert violations(kubeflow.specification, "get", "/apis/v2beta1/runs", {"page": "2"}, None)
    assert violations(kubeflow.specification, "get", "/apis/v2beta1/jobs", {}, None)


def test_deploy_names_versions_by_content(api):
    api.before_upload = lambda: api.add(
        "pipelines", {"name": "pacflow-adapt", "namespace": "team" if api.multi_user else None}
    )
    assert call("deploy", IMAGE).count("uploaded") == 3
    api.requests.clear()
    assert call("deploy", IMAGE).count("unchanged") == 3
    assert {method for method, _ in api.requests} == {"get"}
    assert call("deploy", IMAGE, "--gpus=2").count("uploaded") == 3
    assert call("deploy", IMAGE).count("uploaded") == 3  # going back makes it the newest again
    assert len(api.things["pipelines"]) == 6


def test_submit_says_what_run_would_and_waits_for_the_true_result(api):
    with pytest.raises(UserError, match="pacflow deploy"):
        call("submit", *INPUTS)
    call("deploy", IMAGE)
    found = call_json("submit", *INPUTS, "--name=my cats", "--set=data.new_classes=[it's new, b]", "--wait")
    (run,) = api.things["runs"]
    assert found["kubeflow"] == f"{api.host}/#/runs/details/{run['id']}"
    assert run["pipeline_version_reference"]["pipeline_version_id"]
    form = run["runtime_config"]["parameters"]
    assert read_form({key: form[field] for field, key in FORM.items()}, form[OVERRIDES]) == {
        "name": "my cats",
        "data": dict(text[2:].split("=") for text in INPUTS) | {"new_classes": ["it's new", "b"]},
    }
    for state in "FAILED", "CANCELED":
        api.states = ["PENDING", state]
        with pytest.raises(RunError, match=f"Kubeflow says {state}"):
            call("submit", *INPUTS, "--wait")
    with pytest.raises(UserError, match="the cluster cannot see /photos"):
        call("submit", *INPUTS, "--test=/photos")

    versions = len(api.things["versions"])
    call("submit", *INPUTS, "--set=gpus=4")  # other hardware goes with that run alone
    assert '"gpus":4' in str(api.things["runs"][-1]["pipeline_spec"])
    assert len(api.things["versions"]) == versions


def test_schedules(api, tmp_path):
    call("deploy", IMAGE)
    for name in "a", "b", "c":
        assert "At 02:00 every day" in call("schedule", "--cron", "0 2 * * *", "--name", name, *INPUTS)
    call("schedule", "pause", "c")
    call("schedule", "--cron", "30 1 * * 7", "--name", "c")
    a, _, c = api.things["recurringruns"]
    assert (a["trigger"]["cron_schedule"]["cron"], a["no_catchup"], a["max_concurrency"]) == ("0 0 2 * * *", True, 1)
    assert a["pipeline_version_reference"]["pipeline_version_id"]
    assert (c["trigger"]["cron_schedule"]["cron"], c["status"]) == ("0 30 1 * * 0", "DISABLED")
    assert call("schedule", "list").splitlines()[2] == "c: At 01:30 on Sunday. Paused."
    assert "Next: Sunday" in call("schedule", "resume", "c")
    call("schedule", "delete", "b")
    with pytest.raises(UserError, match="no schedule for b"):
        call("schedule", "pause", "b")

    def deployed_with(text):
        (tmp_path / "schedules.yaml").write_text(text)
        call("deploy", IMAGE, "--schedules", tmp_path / "schedules.yaml")
        return {run["display_name"].split()[-1]: run["id"] for run in api.things["recurringruns"]}

    first = deployed_with('{d: {cron: "0 3 * * *"}, e: {cron: "@daily", train: {steps: 5}}}')
    assert list(first) == ["a", "c", "d", "e"]
    del first["e"]
    assert deployed_with('{d: {cron: "0 3 * * *"}}') == first
    assert call("undeploy").splitlines() == ["a  paused", "c  paused", "d  no longer scheduled"]
    assert [run["status"] for run in api.things["recurringruns"]] == ["DISABLED"] * 2


def test_evicted_pods_are_retried_where_kubeflow_knows_how(api):
    def policies():
        call("deploy", IMAGE)
        return str(api.things["versions"][-1]["spec"]).count("'policy':")

    assert not policies()
    Path("forced.yaml").write_text("retry_any_failure: true")
    with pytest.raises(RunError, match="unknown field"):
        call("deploy", IMAGE, "--cluster=forced.yaml")
    api.version = "2.18.0"
    assert policies()


@pytest.mark.parametrize("command", [["deploy", IMAGE], ["submit", *INPUTS], ["schedule", "--cron=0 2 * * *"]])
def test_failures_name_their_fix_and_no_token(kubeflow, home, monkeypatch, command):
    with pytest.raises(RunError, match=r"127\.0\.0\.1:9 cannot be reached"):
        call(*command, "--host=http://127.0.0.1:9")
    kubeflow.multi_user, kubeflow.token = True, "dummy-token"
    with pytest.raises(UserError, match="--namespace"):
        call(*command, "--host", kubeflow.host)
    monkeypatch.setenv("PACFLOW_KUBEFLOW_TOKEN", "dummy-old")
    with pytest.raises(UserError, match="has not expired") as refusal:
        call(*command, "--host", kubeflow.host, "--namespace=team")
    assert "dummy" not in str(refusal.value)


def test_doctor_checks_everything_and_names_each_fix(kubeflow, home, monkeypatch):
    def found(gpus):
        return {name: (passed, text) for name, passed, text in examine(kubeflow.host, None, gpus, "convnet")}

    failures = {name: text for name, (passed, text) in found(64).items() if not passed and name != "shared memory"}
    assert list(failures) == ["Kubeflow", "GPUs"]
    assert "pacflow deploy" in failures["Kubeflow"]
    call("deploy", IMAGE, "--host", kubeflow.host)
    assert [passed for passed, _ in found(0).values()] == [True] * 6
    monkeypatch.setattr("pacflow.api.doctor._weights_of", lambda _, settings: settings.model.backbone)
    *_, (_, _, text) = examine(kubeflow.host, None, 0, None)  # the deployed pipelines have a GPU
    assert text == "vit_base_patch14_dinov2.lvd142m resnet34_3stage"
    monkeypatch.setattr("pacflow.api.doctor._weights_of", weights_of)
    with pytest.raises(RunError, match="These checks failed: weights"):
        call("doctor", "--gpus=0", "--backbone=resnet10t")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(home / "empty"))
    *_, (_, passed, text) = examine(None, None, 0, None)
    assert not passed
    assert "pass --weights FILE" in text


@pytest.mark.parametrize("variable", ["MLFLOW_REGISTRY_URI", "MLFLOW_TRACKING_URI"])
def test_unity_catalog_is_refused_before_any_work(home, task, monkeypatch, variable):
    monkeypatch.setenv("DATABRICKS_HOST", "http://127.0.0.1:9")
    monkeypatch.setenv("DATABRICKS_TOKEN", "dummy")
    monkeypatch.setenv(variable, "databricks-uc" if "REGISTRY" in variable else "databricks")
    with pytest.raises(UserError, match="Unity Catalog"):
        call("run", f"--target={task}/test")
    assert not list(home.glob("store/pixels"))
