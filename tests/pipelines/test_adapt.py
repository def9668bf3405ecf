import yaml
from kfp.compiler import Compiler

from pacflow.pipelines.adapt import adapt


def test_the_compiled_graph(tmp_path):
    Compiler().compile(adapt, str(tmp_path / "adapt.yaml"))
    spec = yaml.safe_load((tmp_path / "adapt.yaml").read_text())
    tasks = spec["root"]["dag"]["tasks"]
    shown = {key: task["taskInfo"]["name"] for key, task in tasks.items()}
    after = {shown[key]: {shown[other] for other in task.get("dependentTasks", [])} for key, task in tasks.items()}
    assert after["baseline"] == after["pretrain"] == {"prepare"}
    assert after["train"] == {"prepare", "pretrain"}
    assert after["register"] >= {"evaluate", "analyze"}
    assert not any(task["cachingOptions"].get("enableCache") for task in tasks.values())
    executors = spec["deploymentSpec"]["executors"].values()
    assert not any("pip install" in " ".join(executor["container"]["command"]) for executor in executors)
