"""Training on several nodes, as a Kubeflow Trainer TrainJob that a step starts and waits for."""

import os
import time
from typing import Any

from kubernetes import client, config
from kubernetes.client.exceptions import ApiException

from pacflow.config.cluster import CA_FOLDER, CONFIG_KEYS, SECRET_KEYS, Cluster
from pacflow.errors import RunError
from pacflow.runs.record import RunRecord

_RUN_LABEL = "pacflow/run"
_MANAGER = "pacflow.internal/step"  # the webhook wants a domain and a path
_POLL_SECONDS = 3


def manifest(name: str, run: str, command: list[str], cluster: Cluster, nodes: int, processes: int) -> dict[str, Any]:
    sources = (
        ("configMapKeyRef", cluster.config_map, CONFIG_KEYS),
        ("secretKeyRef", cluster.secret, (*SECRET_KEYS, *cluster.secret_keys)),
    )
    environment: list[dict[str, Any]] = [
        {"name": key, "valueFrom": {kind: {"name": source, "key": key, "optional": True}}}
        for kind, source, keys in sources
        for key in keys
        if key not in cluster.env
    ]
    environment += [{"name": name, "value": value} for name, value in cluster.variables().items()]
    volumes: dict[str, dict[str, Any]] = {
        "/dev/shm": {"emptyDir": {"medium": "Memory", "sizeLimit": cluster.shared_memory}}
    }
    volumes |= {path: {"persistentVolumeClaim": {"claimName": claim}} for claim, path in cluster.volumes.items()}
    volumes |= {CA_FOLDER: {"configMap": {"name": cluster.ca_bundle}}} if cluster.ca_bundle else {}
    container = {
        "name": "node",
        "volumeMounts": [{"name": f"volume-{number}", "mountPath": path} for number, path in enumerate(volumes)],
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    pod = {
        "containers": [container],
        "volumes": [{"name": f"volume-{number}", **volume} for number, volume in enumerate(volumes.values())],
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        "serviceAccountName": os.environ.get("PACFLOW_POD_ACCOUNT"),  # so the nodes have the step's own cloud role
        "nodeSelector": cluster.node_selector,
        "tolerations": cluster.tolerations,
        "imagePullSecrets": cluster.pull_secret and [{"name": cluster.pull_secret}],
    }
    # In a Kubeflow profile, Istio's sidecar would stand between the nodes.
    template = {
        "metadata": {"labels": {"sidecar.istio.io/inject": "false"}},
        "spec": {k: v for k, v in pod.items() if v},
    }
    nodes_job = {"name": "node", "template": {"spec": {"template": template}}}
    limits = {"memory": cluster.memory} | ({cluster.gpu_type: str(cluster.gpus)} if cluster.gpus else {})
    return {
        "apiVersion": "trainer.kubeflow.org/v1alpha1",
        "kind": "TrainJob",
        "metadata": {"name": name, "labels": {_RUN_LABEL: run}},
        "spec": {
            "runtimeRef": {"name": cluster.trainer_runtime},
            "activeDeadlineSeconds": cluster.retry_days * 86_400,
            "runtimePatches": [
                {"manager": _MANAGER, "trainingRuntimeSpec": {"template": {"spec": {"replicatedJobs": [nodes_job]}}}}
            ],
            "trainer": {
                "image": cluster.image,
                "command": ["torchrun", *command],
                "env": environment,
                "numNodes": nodes,
                "numProcPerNode": processes,
                "resourcesPerNode": {
                    "requests": {"cpu": str(cluster.cpus), "memory": cluster.requested_memory},
                    "limits": limits,
                },
            },
        },
    }


class TrainJobs:
    def __init__(self) -> None:
        if "KUBECONFIG" in os.environ:
            config.load_kube_config(os.environ["KUBECONFIG"])
        else:
            config.load_incluster_config()
        self.namespace, self.api = os.environ["PACFLOW_POD_NAMESPACE"], client.CustomObjectsApi()
        self.kind = ("trainer.kubeflow.org", "v1alpha1", self.namespace, "trainjobs")

    def run(self, job: dict[str, Any]) -> str | None:
        """Start the job, or re-attach to it after a retry. Returns why it failed, if it did."""
        name = job["metadata"]["name"]
        try:
            found = self._find(name)
            if found and _end(found):  # an earlier attempt's, which left no result
                self.api.delete_namespaced_custom_object(*self.kind, name)
                while found := self._find(name):
                    time.sleep(_POLL_SECONDS)
            if not found:
                owned = job | {"metadata": job["metadata"] | {"ownerReferences": self._owners()}}
                self.api.create_namespaced_custom_object(*self.kind, owned, field_validation="Strict")
            while (found := self._find(name)) and not _end(found):
                time.sleep(_POLL_SECONDS)
        except ApiException as error:
            raise RunError(
                f"Kubernetes refused the TrainJob {name} ({error.status} {error.reason}: {str(error.body)[:300]}). "
                "Several nodes need Kubeflow Trainer 2.3, and the chart's cluster.nodes set above 1."
            ) from None
        if not (end := found and _end(found)):
            return f"The TrainJob {name} was deleted."
        return None if end["type"] == "Complete" else f"The TrainJob {name} failed: {end.get('message')}"

    def _find(self, name: str) -> dict[str, Any] | None:
        selector = f"metadata.name={name}"
        return next(iter(self.api.list_namespaced_custom_object(*self.kind, field_selector=selector)["items"]), None)

    def _owners(self) -> list[dict[str, str]]:
        """The pod's workflow, which outlives a retry, and takes the job with it even if the run is terminated."""
        pod = client.CoreV1Api().read_namespaced_pod(os.environ["PACFLOW_POD_NAME"], self.namespace)
        owners = pod.metadata.owner_references or []
        return [{"apiVersion": o.api_version, "kind": o.kind, "name": o.name, "uid": o.uid} for o in owners]


def _end(job: dict[str, Any]) -> dict[str, str] | None:
    conditions = job.get("status", {}).get("conditions", [])
    return next((c for c in conditions if c["type"] in ("Complete", "Failed") and c["status"] == "True"), None)


def remove_train_jobs(run: RunRecord) -> None:
    jobs, runs = TrainJobs(), {run.id, *(cell["run"] for cell in run.cells())}
    for job in jobs.api.list_namespaced_custom_object(*jobs.kind, label_selector=_RUN_LABEL)["items"]:
        if job["metadata"]["labels"][_RUN_LABEL] in runs:
            jobs.api.delete_namespaced_custom_object(*jobs.kind, job["metadata"]["name"])
