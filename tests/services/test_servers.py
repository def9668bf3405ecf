from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from mlflow import MlflowClient
from samples import TINY, inputs, options, outcome, pacflow

from pacflow.data.listing import list_images
from pacflow.store.s3 import S3Files

pytestmark = pytest.mark.services


def keys(s3, bucket):
    pages = s3.get_paginator("list_objects_v2").paginate(Bucket=bucket)
    return [item["Key"] for page in pages for item in page.get("Contents", [])]


def test_the_demo_on_servers(s3, servers, tmp_path):
    found = outcome(pacflow(tmp_path / "home", "demo", "--json", env=servers))
    assert found["metrics"]["gain"] > 0.02
    mlflow = MlflowClient(servers["MLFLOW_TRACKING_URI"])
    assert mlflow.get_run(found["run_id"]).info.status == "FINISHED"
    assert mlflow.get_model_version_by_alias("digits", "champion").run_id == found["run_id"]
    assert "Adaptation helped" in Path(found["report"]).read_text()
    for bucket in "pacflow", "mlflow":
        assert {"report.html", "classifier.safetensors"} <= {key.rpartition("/")[2] for key in keys(s3, bucket)}
    assert not (tmp_path / "home/store").exists()
    assert not (tmp_path / "home/mlflow.db").exists()


def test_images_on_s3_and_a_second_machine_that_reuses_the_work(s3, servers, task, tmp_path):
    for path in task.rglob("*.png"):
        s3.upload_file(str(path), "images", f"my task/{path.relative_to(task)}")
    s3.put_object(Bucket="images", Key="my task/labels.csv", Body=b"path,label\nlabeled/triangle/0.png,triangle\n")
    data = {f"data.{name}": f"s3://images/my task/{name}/" for name in ("source", "unlabeled")}
    arguments = ["run", "--name", "shapes", "--labeled", "s3://images/my task/labels.csv", *options(TINY | data)]
    outcome(pacflow(tmp_path / "one", *arguments, "--json", env=servers))
    again = pacflow(tmp_path / "other", *arguments, env=servers)
    assert again.stderr.count(" reused ") == 7, again.stderr

    table = "s3://images/predictions.csv"
    result = pacflow(tmp_path / "third", "predict", "shapes", data["data.unlabeled"], "--output", table, env=servers)
    assert result.returncode == 0, result.stderr
    lines = s3.get_object(Bucket="images", Key="predictions.csv")["Body"].read().decode().splitlines()
    assert len(lines) == 43
    assert lines[1].startswith("s3://images/my task/unlabeled/")


def test_listing_pages_and_passes_over_markers_and_siblings(s3, tmp_path, monkeypatch):
    names = [f"many/{number % 2}/{number}.jpg" for number in range(1010)]
    extra = ["many/empty/", "many/0/._0.jpg", "many-old/0/1.jpg"]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda key: s3.put_object(Bucket="images", Key=key, Body=b""), names + extra))
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3.meta.endpoint_url)
    listed = list_images(S3Files(tmp_path), "s3://images/many", "--source").images
    assert {file.uri: file.label for file in listed} == {f"s3://images/{name}": name.split("/")[1] for name in names}


@pytest.mark.parametrize(
    ("change", "status", "message"),
    [
        ({"PACFLOW_STORE": "s3://pacflow/x", "AWS_SECRET_ACCESS_KEY": "wrong-hunter2"}, 2, "S3 refused"),
        (
            {"MLFLOW_TRACKING_URI": "http://me:hunter2@127.0.0.1:9"},
            1,
            "http://127.0.0.1:9 failed: it cannot be reached",
        ),
    ],
)
def test_a_misconfigured_server_is_named_and_its_password_is_not(servers, task, tmp_path, change, status, message):
    result = pacflow(tmp_path / "home", "run", *options(TINY | inputs(task)), env=servers | change)
    assert result.returncode == status
    assert message in result.stderr
    logs = "".join(path.read_text() for path in tmp_path.glob("home/logs/*"))
    assert "hunter2" not in result.stderr + logs
