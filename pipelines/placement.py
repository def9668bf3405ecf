"""What each task asks of a cluster."""

from dataclasses import dataclass
from typing import Literal

from kfp import dsl

from pacflow.config.cluster import CA_FOLDER, CONFIG_KEYS, IN_POD, SCRATCH, SECRET_KEYS, Cluster

Work = Literal["checking", "light", "decoding", "scoring", "training"]
_LIGHT_MEMORY = "6Gi"
_OWN_POD = {"NAME": "metadata.name", "NAMESPACE": "metadata.namespace", "ACCOUNT": "spec.serviceAccountName"}


@dataclass(frozen=True)
class Placer:
    cluster: Cluster | None

    def __call__(self, task: dsl.PipelineTask, work: Work = "light", name: str | None = None) -> dsl.PipelineTask:
        task.set_caching_options(False)  # Kubeflow's cache cannot see that a bucket changed; the store's can
        if name:
            task.set_display_name(name)
        if self.cluster:
            _connect(task, self.cluster)
            _provision(task, work, self.cluster)
        return task


def _connect(task: dsl.PipelineTask, cluster: Cluster) -> None:
    from kfp import kubernetes

    task.set_container_image(cluster.image)
    task.set_env_variable(IN_POD, cluster.model_dump_json(exclude_defaults=True))
    for name, value in cluster.variables().items():
        task.set_env_variable(name, value)
    if cluster.ca_bundle:
        kubernetes.use_config_map_as_volume(task, cluster.ca_bundle, CA_FOLDER)
    # Optional, so that a pod with a cloud role starts, and a missing ConfigMap gets a message and not a wait.
    kubernetes.use_config_map_as_env(task, cluster.config_map, {key: key for key in CONFIG_KEYS}, optional=True)
    kubernetes.use_secret_as_env(
        task, cluster.secret, {key: key for key in (*SECRET_KEYS, *cluster.secret_keys)}, optional=True
    )
    if cluster.pull_secret:
        kubernetes.set_image_pull_secrets(task, [cluster.pull_secret])
    for claim, path in cluster.volumes.items():
        kubernetes.mount_pvc(task, claim, path)
    if cluster.nodes > 1:
        for name, field in _OWN_POD.items():
            kubernetes.use_field_path_as_env(task, f"{IN_POD}_{name}", field)


def _provision(task: dsl.PipelineTask, work: Work, cluster: Cluster) -> None:
    from kfp import kubernetes

    waits_for_nodes = work == "training" and cluster.nodes > 1
    is_light = work in ("checking", "light") or waits_for_nodes
    cpus = 1 if is_light else cluster.cpus
    task.set_cpu_request(str(cpus)).set_env_variable("OMP_NUM_THREADS", str(cpus))  # a pod sees all the node's cores
    request, limit = (_LIGHT_MEMORY, _LIGHT_MEMORY) if is_light else (cluster.requested_memory, cluster.memory)
    task.set_memory_request(request).set_memory_limit(limit)
    if work != "checking":  # a first step fails on mistakes, and an exit handler on failures, which no retry mends
        # Argo counts the window from the first attempt, and its default is an hour.
        policy = {"policy": "Always"} if cluster.retry_any_failure else {}
        task.set_retry(5, "30s", 2, f"{cluster.retry_days * 86_400}s", **policy)
    if is_light:
        return
    if cluster.scratch and cluster.scratch_class:
        kubernetes.add_ephemeral_volume(
            task, "scratch", SCRATCH, ["ReadWriteOnce"], cluster.scratch, cluster.scratch_class
        )
    elif cluster.scratch:  # Kubeflow cannot set fsGroup, and only an emptyDir is sure to be open to every user
        kubernetes.empty_dir_mount(task, "scratch", SCRATCH, size_limit=cluster.scratch)
    if work == "decoding":
        return
    kubernetes.empty_dir_mount(task, "shm", "/dev/shm", medium="Memory", size_limit=cluster.shared_memory)
    if cluster.gpus:
        task.set_accelerator_type(cluster.gpu_type).set_accelerator_limit(cluster.gpus if work == "training" else 1)
        for key, value in cluster.node_selector.items():
            kubernetes.add_node_selector(task, key, value)
        if cluster.tolerations:
            kubernetes.add_toleration_json(task, cluster.tolerations)
