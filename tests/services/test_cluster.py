"""The chart and the TrainJob on a real Kubernetes API server, and the compiled steps with no disk in common.

No pod runs here, so the tests stand in for the controllers.
"""

import json
import os
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml
from in_process import at_home, call
from kfp import components, local
from kfp.local import subprocess_task_handler
from kubeflow_double import CONTRACTS
from mlflow import MlflowClient
from samples import BIN, TINY, documented, free_ports, program, server, wait_until

from pacflow.config.cluster import Cluster
from pacflow.config.request import nest
from pacflow.launch.compiling import as_form, compiled
from pacflow.runs import kubeflow_trainer
from pacflow.runs.transitions import create_run
from pacflow.store.home import open_store

pytestmark = pytest.mark.services
CHART = Path(__file__).parents[2] / "charts/pacflow"
EVERYTHING = {
    "pullSecret": "registry",
    "kubeflow": {"multiUser": True, "url": "https://kubeflow.example.com/pipeline"},
    "mlflow": {"install": True, "url": "https://mlflow.example.com"},
    "cluster": {"gpus": 0, "nodes": 2, "cpus": 1, "tolerations": [{"key": "gpu", "operator": "Exists"}]}
    | {"env": {"HF_ENDPOINT": "https://hub.example.com"}, "ca_bundle": "trusted", "secret_keys": ["HTTPS_PROXY"]},
    "schedules": {
        "animals": {
            "cron": "0 2 * * *",
            "data": {"source": "s3://a/b", "unlabeled": "s3://a/c", "max_unlabeled": 1000000},
        }
    },
    "ui": {"install": True, "dataRoots": ["s3://a"], "ingress": {"enabled": True, "tlsSecret": "tls"}},
    "test": {"gpu": True, "run": True},
}
# The rules of Trainer's webhook that bear on these jobs, for a runtime whose one job and container are "node".
PATCHED = "object.spec.runtimePatches.all(p, p.trainingRuntimeSpec.template.spec.replicatedJobs.all(j, %s))"
WEBHOOK = [
    "object.spec.runtimePatches.all(p, p.manager.matches('^[a-z0-9.-]+/.+$'))",
    PATCHED % "j.name == 'node' && j.template.spec.template.spec.containers.all(c, c.name == 'node' && !has(c.env))",
    "object.spec.trainer.env.all(e, !e.name.startsWith('PET_'))",
    "size(object.metadata.name + '-node-0-999-abcde') <= 63",
]


class Kubernetes:
    def __init__(self, folder, address):
        self.folder = folder
        for user in "admin", "runner":
            cluster = {"server": address, "certificate-authority": str(folder / "tls.crt")}
            config = {
                "current-context": "it",
                "clusters": [{"name": "it", "cluster": cluster}],
                "users": [{"name": "it", "user": {"token": f"dummy-{user}"}}],
                "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it", "namespace": "team"}}],
            }
            (folder / user).write_text(json.dumps(config))

    def __call__(self, tool, *arguments, given=None, succeeds=True):
        env = os.environ | {"KUBECONFIG": str(self.folder / "admin"), "HOME": str(self.folder)}
        result = subprocess.run(
            [program(tool), *map(str, arguments)], input=given, env=env, capture_output=True, text=True
        )
        assert (result.returncode == 0) == succeeds, result.stderr
        return result.stdout if succeeds else result.stderr

    def get(self, kinds):
        return json.loads(self("kubectl", "get", kinds, "-o", "json"))["items"]

    def uninstall(self, run_job=lambda command: None):
        """Helm waits for its hook's Job, whose controller this plays."""
        with ThreadPoolExecutor() as pool:
            helm = pool.submit(self, "helm", "uninstall", "pacflow")
            wait_until(lambda: "pacflow-undeploy" in self("kubectl", "get", "jobs"))
            (job,) = [job for job in self.get("jobs") if job["metadata"]["name"] == "pacflow-undeploy"]
            run_job(job["spec"]["template"]["spec"]["containers"][0]["command"])
            times = dict.fromkeys(("startTime", "completionTime"), "2027-01-01T00:00:00Z")
            conditions = [{"type": kind, "status": "True"} for kind in ("SuccessCriteriaMet", "Complete")]
            patch = json.dumps({"status": times | {"succeeded": 1, "conditions": conditions}})
            self("kubectl", "patch", "job", "pacflow-undeploy", "--subresource=status", "--type=merge", "-p", patch)
            helm.result(120)

    def end(self, name, condition):
        status = {"type": condition, "status": "True", "reason": "Ended", "message": "a node was lost"}
        patch = json.dumps({"status": {"conditions": [status | {"lastTransitionTime": "2027-01-01T00:00:00Z"}]}})
        self("kubectl", "patch", "trainjob", name, "--subresource=status", "--type=merge", "-p", patch)


@pytest.fixture
def kubernetes(tmp_path_factory):
    folder, (clients, peers, port) = tmp_path_factory.mktemp("kubernetes"), free_ports(3)
    certificate = "req -x509 -newkey rsa:2048 -nodes -keyout tls.key -out tls.crt -subj /CN=test"
    certificate += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([program("openssl"), *certificate.split()], cwd=folder, check=True, capture_output=True)
    (folder / "tokens.csv").write_text(
        "dummy-admin,admin,1,system:masters\ndummy-runner,system:serviceaccount:team:default-editor,2\n"
    )
    etcd, address = f"http://127.0.0.1:{clients}", f"https://127.0.0.1:{port}"
    store = [
        program("etcd"),
        f"--listen-client-urls={etcd}",
        f"--advertise-client-urls={etcd}",
        f"--listen-peer-urls=http://127.0.0.1:{peers}",
    ]
    api = f"""--etcd-servers={etcd} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={port}
        --endpoint-reconciler-type=none --tls-cert-file=tls.crt --tls-private-key-file=tls.key
        --token-auth-file=tokens.csv
        --authorization-mode=RBAC --service-account-key-file=tls.key --service-account-signing-key-file=tls.key
        --service-account-issuer={address} --service-cluster-ip-range=10.96.0.0/24"""
    trust = ssl.create_default_context(cafile=folder / "tls.crt")
    with (
        server(store, f"{etcd}/health", folder / "etcd.log"),
        server([program("kube-apiserver"), *api.split()], f"{address}/readyz", folder / "api.log", trust=trust),
    ):
        cluster = Kubernetes(folder, address)
        cluster("kubectl", "create", "namespace", "team")
        cluster(
            "kubectl",
            "label",
            "namespace",
            "team",
            *(f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn")),
        )
        yield cluster


@pytest.mark.parametrize("values", [{}, EVERYTHING], ids=["defaults", "everything"])
def test_install_upgrade_and_uninstall(kubernetes, kubeflow, home, values):
    def run_the_deploy_job():
        (files,) = [
            found["data"] for found in kubernetes.get("configmaps") if found["metadata"]["name"] == "pacflow-deploy"
        ]
        for name, text in files.items():
            Path(name).write_text(text)
        (job,) = kubernetes.get("jobs")
        _, *arguments = job["spec"]["template"]["spec"]["containers"][0]["command"]
        return call(*(argument.replace("/etc/pacflow/", "") for argument in arguments), "--host", kubeflow.host)

    chart = ["pacflow", CHART, "--values", "-"]
    kubernetes("helm", "install", *chart, given=json.dumps(values))
    assert run_the_deploy_job().count("uploaded") == 3
    manifests = kubernetes("helm", "template", *chart, given=json.dumps(values))
    kubernetes(
        "kubectl",
        "apply",
        "--server-side",
        "--force-conflicts",
        "--dry-run=server",
        "--warnings-as-errors",
        "-f",
        "-",
        given=manifests,
    )
    kinds = [document["kind"] for document in yaml.safe_load_all(manifests) if document]
    assert ("Ingress" in kinds, "Secret" in kinds, "ClusterRole" in kinds) == (bool(values), False, False)
    pods = [each.get("spec", {}).get("template", each) for each in yaml.safe_load_all(manifests) if each]
    pods = [pod for pod in pods if "containers" in pod.get("spec", {})]
    assert [pod["metadata"]["labels"]["sidecar.istio.io/inject"] for pod in pods] == ["false"] * (5 if values else 3)
    assert ("s3://mlpipeline/private-artifacts/team/mlflow" in manifests, "/etc/pacflow-ca/ca.crt" in manifests) == (
        bool(values),
    ) * 2
    assert {service["spec"]["type"] for service in kubernetes.get("services")} <= {"ClusterIP"}

    kubernetes("helm", "upgrade", *chart, given=json.dumps(values))
    assert run_the_deploy_job().count("unchanged") == 3
    kubernetes("helm", "upgrade", *chart, "--set=image=pacflow:0.2.0", given=json.dumps(values))
    assert run_the_deploy_job().count("uploaded") == 3
    assert (len(kubeflow.things["pipelines"]), len(kubeflow.things["recurringruns"])) == (3, bool(values))
    kubernetes.uninstall(lambda command: call(*command[1:], "--host", kubeflow.host))
    assert kubeflow.things["recurringruns"] == []
    assert kubernetes.get("configmaps,jobs,deployments,services,serviceaccounts,roles,rolebindings,ingresses") == []
    assert len(kubernetes.get("persistentvolumeclaims")) == bool(values)


def test_the_manuals_way_from_an_empty_namespace(kubernetes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("charts").symlink_to(CHART.parent)
    commands, files = documented("docs/deploy.md", "kubectl", "helm")
    Path("values.yaml").write_text(files["values.yaml"])
    for command in commands:
        kubernetes(*command)
    assert "s3://images/incoming" in json.dumps(kubernetes.get("configmaps"))
    kubernetes.uninstall()


def test_the_checks_can_fail(kubernetes):
    for setting in "image=pacflow:latest", "cluster.gpu=1", "schedules.a.cron=0 0 2 * * *":
        assert "schema" in kubernetes("helm", "template", CHART, "--set", setting, succeeds=False)
    loose = kubernetes("helm", "template", CHART).replace("runAsNonRoot: true", "runAsNonRoot: false")
    assert "restricted" in kubernetes(
        "kubectl", "apply", "--dry-run=server", "--warnings-as-errors", "-f", "-", given=loose, succeeds=False
    )


@pytest.fixture
def in_a_pod(kubernetes):
    """The variables of a step's pod, whose account has only the role that the chart gives it."""
    if not (definition := CONTRACTS / "trainer.kubeflow.org_trainjobs.yaml").exists():
        pytest.skip("the TrainJob's definition is not beside the checkout")
    kubernetes("kubectl", "create", "-f", definition)
    # `kubectl wait` fails outright if it looks before the definition has any condition.
    wait_until(lambda: "trainjobs" in kubernetes("kubectl", "api-resources", "--api-group=trainer.kubeflow.org"))
    rule = {
        "apiGroups": ["trainer.kubeflow.org"],
        "apiVersions": ["*"],
        "operations": ["CREATE"],
        "resources": ["trainjobs"],
    }
    for kind, spec in {
        "Policy": {"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": e} for e in WEBHOOK]},
        "PolicyBinding": {"policyName": "trainer", "validationActions": ["Deny"]},
    }.items():
        about = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": f"ValidatingAdmission{kind}"}
        kubernetes(
            "kubectl", "create", "-f", "-", given=json.dumps(about | {"metadata": {"name": "trainer"}, "spec": spec})
        )
    kubernetes("helm", "install", "pacflow", CHART, "--values", "-", given=json.dumps(EVERYTHING))
    pod = yaml.safe_load(kubernetes("helm", "template", "pacflow", CHART, "--show-only=templates/tests/doctor.yaml"))
    pod["metadata"]["ownerReferences"] = [
        {"apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow", "name": "run", "uid": "1"}
    ]
    kubernetes("kubectl", "create", "-f", "-", given=json.dumps(pod))
    own = {"NAME": "pacflow-doctor", "NAMESPACE": "team", "ACCOUNT": "default-editor"}
    return {f"PACFLOW_POD_{name}": value for name, value in own.items()} | {
        "KUBECONFIG": str(kubernetes.folder / "runner")
    }


def test_a_retried_step_reattaches_to_its_job_and_replaces_a_failed_one(kubernetes, in_a_pod, tmp_path, monkeypatch):
    monkeypatch.setattr(kubeflow_trainer, "_POLL_SECONDS", 0.1)
    cluster = Cluster(image="pacflow:1", gpus=8, nodes=2, pull_secret="registry", volumes={"images": "/images"})
    cluster = cluster.model_copy(update=EVERYTHING["cluster"] | {"gpus": 8})
    with at_home(tmp_path, in_a_pod), ThreadPoolExecutor() as pool:
        run = create_run(open_store(), {})
        job = kubeflow_trainer.manifest(f"pacflow-{run.id}-net-pretrain", run.id, ["-m", "worker"], cluster, 2, 8)
        attempts = [pool.submit(kubeflow_trainer.TrainJobs().run, job)]
        wait_until(lambda: (attempts[0].done() and attempts[0].result()) or kubernetes.get("trainjobs"))
        attempts.append(pool.submit(kubeflow_trainer.TrainJobs().run, job))
        (first,) = kubernetes.get("trainjobs")
        assert first["metadata"]["ownerReferences"][0]["kind"] == "Workflow"
        assert first["spec"]["trainer"]["resourcesPerNode"]["limits"]["nvidia.com/gpu"] == "8"
        kubernetes.end(job["metadata"]["name"], "Failed")
        assert all("a node was lost" in attempt.result(60) for attempt in attempts)

        again = pool.submit(kubeflow_trainer.TrainJobs().run, job)
        wait_until(lambda: [found for found in kubernetes.get("trainjobs") if "status" not in found])
        kubernetes.end(job["metadata"]["name"], "Complete")
        assert again.result(60) is None
        kubeflow_trainer.remove_train_jobs(run)
        job["spec"]["runtimePatches"][0]["manager"] = "pacflow"
        assert "p.manager" in kubernetes("kubectl", "create", "-f", "-", given=json.dumps(job), succeeds=False)
    assert kubernetes.get("trainjobs") == []


def test_the_compiled_pipeline_on_two_nodes_with_only_the_store_in_common(
    kubernetes, in_a_pod, s3, own_servers, task, tmp_path, monkeypatch
):
    def pod(command, env):
        (disk := tmp_path / f"pod-{os.urandom(4).hex()}").mkdir()
        base = {name: os.environ[name] for name in os.environ if name.startswith(("AWS_", "HF_", "MLFLOW_", "OMP_"))}
        own = {"PATH": f"{BIN}:{os.defpath}", "HOME": str(disk), "TMPDIR": str(disk), "GLOO_SOCKET_IFNAME": "lo"}
        return subprocess.Popen(command, env=base | own | own_servers | env, cwd=disk, stdin=subprocess.DEVNULL)

    def be_the_trainer():
        while not over.wait(1):
            for job in (job for job in kubernetes.get("trainjobs") if "status" not in job):
                trainer, (port,) = job["spec"]["trainer"], free_ports(1)
                given = {
                    "NNODES": trainer["numNodes"],
                    "NPROC_PER_NODE": trainer["numProcPerNode"],
                    "MASTER_ADDR": "127.0.0.1",
                    "MASTER_PORT": port,
                }
                nodes = [
                    pod(
                        trainer["command"],
                        {f"PET_{name}": str(value) for name, value in (given | {"NODE_RANK": rank}).items()},
                    )
                    for rank in range(trainer["numNodes"])
                ]
                ended.append([node.wait() for node in nodes])
                kubernetes.end(job["metadata"]["name"], "Failed" if any(ended[-1]) else "Complete")

    for path in task.rglob("*.png"):
        s3.upload_file(str(path), "images", f"pods/{path.relative_to(task)}")
    cluster, over, ended = Cluster(image="pacflow:1", gpus=0, nodes=2, cpus=1), threading.Event(), []
    locations = {f"data.{name}": f"s3://images/pods/{name}" for name in ("source", "labeled", "unlabeled", "test")}
    form = as_form("retrain", nest(TINY | locations | {"name": "pods", "method": "cr"}), cluster)
    monkeypatch.setattr(
        subprocess_task_handler,
        "run_local_subprocess",
        lambda full_command, env_vars: pod(full_command, env_vars | in_a_pod).wait(),
    )
    local.init(local.SubprocessRunner(use_venv=False), str(tmp_path / "outputs"), str(tmp_path / "workspace"))
    trainer = threading.Thread(target=be_the_trainer)
    trainer.start()
    try:
        components.load_component_from_text(compiled("retrain", cluster).decode())(**form)
    finally:
        over.set()
        trainer.join()
    assert ended == [[0, 0], [0, 0]]
    assert kubernetes.get("trainjobs") == []
    mlflow = MlflowClient(own_servers["MLFLOW_TRACKING_URI"])
    run = mlflow.get_run(mlflow.get_model_version_by_alias("pods", "champion").run_id)
    assert (run.info.status, run.data.params["nodes"], "accuracy" in run.data.metrics) == ("FINISHED", "2", True)
