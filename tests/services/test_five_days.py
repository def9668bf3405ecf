"""A team's week, on a real S3 server and a real MLflow server."""

import base64
import json
import time
import urllib.request

import pytest
from in_process import at_home, call, call_json
from samples import (
    BIN,
    CLASSES,
    LEARNS,
    encoded,
    free_ports,
    inputs,
    options,
    outcome,
    result_of,
    server,
    shape,
    started,
    wait_until,
)

from pacflow.data.snapshot import Snapshot
from pacflow.errors import RunError
from pacflow.registry.champions import earlier_champions
from pacflow.registry.versions import aliases, newest_versions
from pacflow.runs.record import RunRecord
from pacflow.store.s3 import S3Files

pytestmark = pytest.mark.services


def test_five_days(s3, own_servers, tmp_path, monkeypatch):
    def put(folder, seeds, filed_as=CLASSES, turned=False):
        for name, label in zip(CLASSES, filed_as, strict=True):
            for seed in seeds:
                image = shape(name, seed, folder != "source").rotate(180 * turned)
                s3.put_object(Bucket="images", Key=f"week/{folder}/{label}/{name}-{seed}.png", Body=encoded(image))

    def night():
        return call_json("retrain", "--name=week")

    def images(found, *roles):
        run = RunRecord(found["folder"])
        return set(Snapshot.load(run.store / run.statuses()["prepare"].result).images(*roles))

    put("source", range(12))
    put("labeled", range(3))
    put("unlabeled", range(100, 120), ["any"] * 3)
    values = LEARNS | {"gate.unverified": "promote"}
    locations = [f"--{name}=s3://images/week/{name}" for name in ("source", "labeled", "unlabeled")]
    with at_home(tmp_path / "home", own_servers):
        assert call_json("retrain", "--name=week", *locations, *options(values))["gate"]["decision"] == "first"

        reads, read = [], S3Files.read
        monkeypatch.setattr(S3Files, "read", lambda self, uri: reads.append(uri) or read(self, uri))
        assert night()["status"] == "no new data"
        assert not [uri for uri in reads if uri.startswith("s3://images")]

        put("unlabeled", range(120, 126), ["any"] * 3)
        third = night()
        assert len([uri for uri in reads if uri.startswith("s3://images")]) == 18
        assert (third["gate"]["decision"], third["metrics"]["drift/new_images"]) == ("unverified", 18)

        # A camera has been mounted upside down, and its images get labels.
        put("labeled", range(200, 225), turned=True)
        put("labeled", range(3, 28))
        fourth = night()
        assert fourth["gate"]["decision"] == "verified", fourth["gate"]
        assert fourth["accuracy_on"] == "holdout"

        put("labeled", range(300, 370), CLASSES[1:] + CLASSES[:1])
        put("unlabeled", range(3, 28), ["copies"] * 3)
        fifth = night()
        assert fifth["gate"]["decision"] == "rejected", fifth["gate"]
        assert aliases("week") == {"champion": 3, "challenger": 4}
        assert images(fourth, "holdout") < images(fifth, "holdout")
        assert not images(fifth, "holdout") & (images(fifth, "labeled", "unlabeled") | images(fourth, "labeled"))
        assert night()["status"] == "no new data"

        (port,) = free_ports(1)
        record = {"image": base64.b64encode(encoded(shape("triangle", 999, True))).decode()}

        def served():
            body, headers = json.dumps({"dataframe_records": [record]}).encode(), {"Content-Type": "application/json"}
            answer = urllib.request.urlopen(
                urllib.request.Request(f"http://127.0.0.1:{port}/invocations", body, headers)
            )
            return answer.headers["Model-Version"], json.load(answer)["predictions"][0]["label"]

        with server(
            [BIN / "pacflow", "serve", "week", f"--port={port}", "--every=0.2"],
            f"http://127.0.0.1:{port}/ping",
            tmp_path / "log",
        ):
            assert served() == ("3", "triangle")
            call("rollback", "week")
            wait_until(lambda: served() == ("2", "triangle"))
        assert "Freed" in call("gc", "--keep=1", "--yes")
        assert "nothing to remove" in call("gc", "--keep=1")


def test_runs_that_finish_together_share_their_work_and_leave_one_champion(own_servers, task, tmp_path):
    arguments = ["run", "--json", "--name=race", "--set=gate.unverified=promote", *options(LEARNS | inputs(task))]
    with (
        started(tmp_path / "one", *arguments, "--set=consistency.threshold=0.8", env=own_servers) as one,
        started(tmp_path / "other", *arguments, env=own_servers) as other,
    ):
        found = [outcome(result_of(process)) for process in (one, other)]
    first, second = sorted(found, key=lambda each: each["gate"]["decision"] != "first")
    assert (first["gate"]["decision"], second["gate"]["decision"]) == ("first", "unverified")
    with at_home(tmp_path / "third", own_servers):
        numbers = [int(each["model_uri"].rpartition("/")[2]) for each in (first, second)]
        assert sorted(numbers) == [version.number for version in newest_versions("race", 9)] == [1, 2]
        assert (aliases("race"), earlier_champions("race")) == ({"champion": numbers[1]}, numbers[:1])
        assert sorted(RunRecord(each["folder"]).statuses()["baseline"].state for each in found) == ["done", "reused"]


def test_a_lease_excludes_others_while_it_is_renewed_and_passes_on_when_it_is_not(s3, tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3.meta.endpoint_url)
    monkeypatch.setattr("pacflow.store.lease.RENEW_SECONDS", 0.2)
    monkeypatch.setattr("pacflow.store.lease.EXPIRY_SECONDS", 2)
    here, there, waits = S3Files(tmp_path / "here"), S3Files(tmp_path / "there"), []

    def give_up_in_time():
        waits.append(1)
        if len(waits) > 8:
            raise TimeoutError

    with (
        here.lock("s3://pacflow/lease", list),
        pytest.raises(TimeoutError),
        there.lock("s3://pacflow/lease", give_up_in_time),
    ):
        pass
    stamp = here.replace("s3://pacflow/lease", None, b"a holder that has died")
    with there.lock("s3://pacflow/lease", list):
        assert stamp
        assert here.replace("s3://pacflow/lease", stamp, b"back from the dead") is None


def test_the_holder_of_a_lost_lease_writes_no_more(s3, tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3.meta.endpoint_url)
    monkeypatch.setattr("pacflow.store.lease.RENEW_SECONDS", 60)  # as if it slept
    monkeypatch.setattr("pacflow.store.lease.EXPIRY_SECONDS", 1)
    here, lease = S3Files(tmp_path / "here"), "s3://pacflow/lost/lease"
    with pytest.raises(RunError, match="passed to another"), here.lock(lease, list):
        here.write("s3://pacflow/lost/before", b"")
        time.sleep(1)
        assert here.replace(lease, here.stat(lease).stamp, b"another holder")
        here.write("s3://pacflow/lost/after", b"")
    assert (here.children("s3://pacflow/lost"), here.read(lease)) == (["before", "lease"], b"another holder")
