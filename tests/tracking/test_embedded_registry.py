"""Against MLflow's own client, on the same database."""

import subprocess
import sys

import pytest
from in_process import call

from pacflow.errors import RunError
from pacflow.registry.versions import Version
from pacflow.tracking.connection import connected, embedded_registry
from pacflow.tracking.embedded_registry import EmbeddedRegistry


@pytest.fixture
def client(project):
    with connected() as found:
        first = found.get_model_version("shapes", "1")
        for number in range(2, 5):
            found.create_model_version("shapes", first.source, first.run_id, first.tags | {"nth": f"it's {number}"})
        found.delete_model_version("shapes", "3")
        found.create_registered_model("of someone else")
        yield found


def test_it_reads_what_mlflow_reads(client):
    own, model = embedded_registry(), client.get_registered_model("shapes")
    assert [(each.name, each.tags, each.aliases) for each in own.models_tagged("pacflow")] == [
        ("shapes", model.tags, {"champion": 1})
    ]
    newest = client.search_model_versions("name = 'shapes'", 2, ["version_number DESC"])
    assert list(map(Version.of, own.newest_versions("shapes", 2))) == list(map(Version.of, newest))
    assert Version.of(own.get_model_version("shapes", "2")) == Version.of(client.get_model_version("shapes", "2"))
    assert own.get_model_version("shapes", "1").storage_location == client.get_model_version_download_uri("shapes", "1")
    found, run = own.get_run(newest[0].run_id), client.get_run(newest[0].run_id)
    assert (found.data.metrics, found.data.tags) == (run.data.metrics, run.data.tags)
    assert (found.info.status, found.info.experiment_id) == (run.info.status, run.info.experiment_id)
    assert [own.get_model_version("shapes", "3"), own.get_registered_model("none"), own.get_run("none")] == [None] * 3


def test_mlflow_reads_what_it_writes(client):
    client.set_registered_model_alias("shapes", "challenger", "4")
    call("promote", "shapes", "4")
    version, model = client.get_model_version_by_alias("shapes", "champion"), client.get_registered_model("shapes")
    assert (int(version.version), version.tags["gate.decision"]) == (4, "promoted by hand")
    assert version.description.startswith("promoted by hand: A person chose it.")
    assert abs(version.last_updated_timestamp - version.creation_timestamp) < 600_000
    assert (list(model.aliases), model.tags["pacflow.earlier_champions"]) == (["champion"], "[1]")


@pytest.mark.parametrize("command", ["list", "labels shapes", "compare shapes", "promote shapes 1", "--help"])
def test_everyday_commands_load_no_large_library(project, command):
    script = "from pacflow.cli.main import main; main()"
    arguments = [sys.executable, "-X", "importtime", "-c", script, *command.split()]
    log = subprocess.run(arguments, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in loaded and not loaded & {"mlflow", "torch", "pandas", "scipy", "kfp", "boto3"}


def test_a_damaged_database_is_named(tmp_path):
    (file := tmp_path / "mlflow.db").write_text("not a database " * 100)
    with pytest.raises(RunError, match=r"mlflow\.db failed"):
        EmbeddedRegistry(file).get_registered_model("shapes")
