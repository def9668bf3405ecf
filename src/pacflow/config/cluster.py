"""What is fixed when a pipeline is compiled for a cluster. None of it is a run parameter, since whoever chose the image
or the servers would receive the credentials."""

import os
from typing import Self

from pydantic import Field, field_validator

from pacflow.config.section import Section

CONFIG_KEYS = (
    *("PACFLOW_STORE", "MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME", "MLFLOW_S3_ENDPOINT_URL"),
    *("AWS_ENDPOINT_URL", "AWS_DEFAULT_REGION", "HF_ENDPOINT", "HF_HUB_OFFLINE"),
)
SECRET_KEYS = (
    *("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "HF_TOKEN", "PACFLOW_WEBHOOK"),
    *("MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_PASSWORD", "MLFLOW_TRACKING_TOKEN"),
)
CA_FOLDER = "/etc/pacflow-ca"
_CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "AWS_CA_BUNDLE")  # each HTTP client reads its own
IN_POD = "PACFLOW_POD"  # the variable in which a step finds all this
SCRATCH = "/tmp/pacflow"  # the image's PACFLOW_HOME


class Cluster(Section):
    image: str = Field(description="With a version tag or a digest.")
    gpus: int = Field(1, ge=0, description="For each step, or node, that trains.")
    nodes: int = Field(1, ge=1)
    gpu_type: str = Field("nvidia.com/gpu", min_length=1)
    cpus: int = Field(4, ge=1, description="For a step that trains, or decodes images.")
    memory: str = Field("24Gi", pattern=r"^\d+(\.\d+)?([KMGT]i?)?$", description="The most that such a step may take.")
    memory_request: str | None = Field(None, description="What is set aside for it; by default half of that.")
    shared_memory: str = "4Gi"
    scratch: str | None = Field(None, description="Size of a volume for downloaded shards.")
    scratch_class: str | None = Field(None, description="A storage class for it, in place of the node's disk.")
    env: dict[str, str] = Field({}, description="Further variables for every step.")
    secret_keys: list[str] = Field([], description="Further keys of the Secret, which become variables too.")
    ca_bundle: str | None = Field(None, description="A ConfigMap whose key ca.crt holds the certificates to trust.")
    config_map: str = "pacflow"
    secret: str = "pacflow"
    pull_secret: str | None = None
    service_account: str | None = None
    node_selector: dict[str, str] = {}
    tolerations: list[dict[str, str]] = []
    volumes: dict[str, str] = Field({}, description="Claims, and where to mount each.")
    retry_days: int = Field(14, ge=1, description="Counted from a step's first attempt.")
    retry_any_failure: bool | None = Field(None, description="Evictions too; by default if Kubeflow knows how.")
    trainer_runtime: str = "torch-distributed"
    parallelism: int = Field(1, ge=1, description="Cells of a study that run at once.")
    mlflow_url: str | None = Field(None, description="Where people open MLflow; only for links.")

    @field_validator("image")
    @classmethod
    def _is_pinned(cls, image: str) -> str:
        if image.rpartition("/")[2].partition(":")[2] in ("", "latest"):
            raise ValueError(f"the image {image} can change under a schedule; give it a version tag or a digest")
        return image

    @property
    def requested_memory(self) -> str:
        """A pod that takes more than it asked for is the first to be evicted."""
        from kubernetes.utils import parse_quantity

        return self.memory_request or f"{parse_quantity(self.memory) / 2**21:.0f}Mi"

    def variables(self) -> dict[str, str]:
        return dict.fromkeys(_CA_VARIABLES if self.ca_bundle else (), f"{CA_FOLDER}/ca.crt") | self.env

    @classmethod
    def around_this_step(cls) -> Self | None:
        return cls.model_validate_json(os.environ[IN_POD]) if IN_POD in os.environ else None
