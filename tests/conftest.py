import os

import hypothesis
import pytest

# Before any library reads them: no test may reach a host that it did not start.
for name in [name for name in os.environ if name.startswith(("AWS_", "MLFLOW_", "PACFLOW_", "KF_", "KUBE", "DOCKER_"))]:
    del os.environ[name]
os.environ.update(
    AWS_ACCESS_KEY_ID="test-key",
    AWS_SECRET_ACCESS_KEY="test-secret-value",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_ENDPOINT_URL="http://127.0.0.1:9",
    AWS_EC2_METADATA_DISABLED="true",
    MLFLOW_DISABLE_TELEMETRY="true",
    MLFLOW_MODEL_CATALOG_URI="",
    HF_HUB_DISABLE_TELEMETRY="1",
    HF_HUB_OFFLINE="1",
    OMP_WAIT_POLICY="PASSIVE",
    OMP_NUM_THREADS="1",  # two tests run at a time
    KUBECONFIG=os.devnull,
    DOCKER_HOST="tcp://127.0.0.1:9",
)

from samples import write_task  # noqa: E402

from pacflow.store.files import Files  # noqa: E402
from pacflow.store.path import StorePath  # noqa: E402

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")
pytest_plugins = ["browser", "in_process", "kubeflow_double", "trained"]


@pytest.fixture
def store(tmp_path):
    return StorePath(Files(), str(tmp_path / "store"))


@pytest.fixture(scope="session")
def task(tmp_path_factory):
    """Shared, so tests must not change it."""
    return write_task(tmp_path_factory.mktemp("task"))
