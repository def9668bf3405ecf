"""Several candidates in one run: which is registered, what is said of it, and what retraining repeats."""

import shutil
from pathlib import Path

import pytest
import torch
from in_process import call, call_json
from mlflow import MlflowClient
from safetensors.torch import save_file
from samples import CLASSES, inputs, options, save, shape, states

from pacflow.errors import UserError
from pacflow.runs.record import RunRecord
from pacflow.standalone.backbone import build_architecture

BOTH = {"model.backbone": "convnet", "model.image_size": 16, "model.frozen": True, "network.enabled": True}
BOTH |= {"network.model.backbone": "convnet", "network.model.weights": "random", "network.model.image_size": 24}
BOTH |= {"replicas": 2, "network.pretrain.steps": 5, "network.train.learning_rate": 0.003}
STEPS = {"network.train.steps": 120, "network.more_steps": 20}
NETWORK_STEPS = {"net-pretrain", "network", "replica", "network-2", "replica-2"}


def blind_weights():
    """A backbone that gives every image the same features."""
    network = build_architecture("convnet", 16)
    save_file({name: torch.zeros_like(value) for name, value in network.state_dict().items()}, "blind.safetensors")
    return Path("blind.safetensors").absolute()


def arrive(folder, first, count):
    for seed in range(first, first + count):
        for name in CLASSES:
            save(shape(name, seed, True), folder / "unlabeled" / f"{name}-{seed}.png")


def test_the_network_wins_where_frozen_features_say_nothing_and_retraining_goes_on_from_it(home, task):
    data = Path(shutil.copytree(task, "data")).absolute()
    found = call_json("retrain", *options(BOTH | STEPS | inputs(data) | {"model.weights": blind_weights()}))
    assert (found["candidate"], found["registered"]) == ("network", "adapted")
    assert NETWORK_STEPS & states(found).keys() == NETWORK_STEPS - {"replica-2"}
    assert RunRecord(found["folder"]).summary_of("network-2")["history"][-1]["step"] == 2 * 20
    rows = [line.split(",") for line in call("predict", "pacflow", data / "test").splitlines()[1:]]
    assert sum(Path(path).parent.name == label for path, label, _ in rows) >= 22

    metrics = found["metrics"]
    assert "accuracy" not in metrics
    assert metrics["candidate/adapted/estimate"] < metrics["estimate"] == metrics["candidate/network/estimate"]
    assert found["verdict"].startswith(f"Estimated accuracy: {metrics['estimate_low']:.0%} to")
    assert "<b>Whole network</b> (registered)" in Path(found["report"]).read_text()
    logged = MlflowClient(f"sqlite:///{home}/mlflow.db").get_run(found["run_id"]).data
    assert (logged.params["network.augment.turn"], logged.tags["pacflow.candidate"]) == ("false", "network")

    call("gc", "--yes")
    arrive(data, 100, 2)
    again = call_json("retrain")
    assert NETWORK_STEPS & states(again).keys() == {"network", "replica"}
    before, after = (RunRecord(run["folder"]).summary_of("network")["history"][0] for run in (found, again))
    assert after["loss_source"] < before["loss_source"] / 2
    assert again["candidate"] == "network"

    next((data / "labeled/triangle").iterdir()).unlink()  # which the champion's network could not forget
    assert "net-pretrain" in states(call_json("retrain"))


def test_a_hopeless_network_is_dropped_and_tried_again_only_when_much_has_changed(home, task):
    data = Path(shutil.copytree(task, "data")).absolute()
    hopeless = {"network.train.steps": 1, "augment.turn": True}
    found = call_json("retrain", *options(BOTH | hopeless | inputs(data)))
    assert found["candidate"] != "network"
    assert not {"network-2", "replica-2"} & states(found).keys()
    settings = RunRecord(found["folder"]).plan.settings
    assert settings.augment.turn and settings.network.augment.turn  # though these shapes do not survive it

    arrive(data, 100, 10)
    assert not NETWORK_STEPS & states(call_json("retrain")).keys()
    arrive(data, 110, 10)  # little since the last run, but much since the last comparison
    assert "network" in states(call_json("retrain"))


def test_a_poor_model_says_so_first_and_a_network_with_no_weights_is_left_out(home, task):
    values = BOTH | inputs(task) | {"model.weights": blind_weights(), "network.model.weights": "pretrained"}
    found = call_json("run", *options(values))
    assert found["verdict"].startswith("The model is probably poor")
    assert "pacflow suggest" in found["verdict"]
    assert "The whole network is left out" in RunRecord(found["folder"]).statuses()["inspect"].notices[0]
    assert "candidate/network/estimate" not in found["metrics"]


def test_minutes_become_steps_once_and_test_images_change_no_model(home, task, monkeypatch):
    speeds = iter([3, 1000])
    monkeypatch.setattr(
        "pacflow.runs.budget.shared_steps",
        lambda total: dict.fromkeys(("network.pretrain.steps", *STEPS), next(speeds)),
    )
    arguments = ["run", "--minutes=1", *options(BOTH | inputs(task))]
    first, second = call_json(*arguments), call_json(*arguments, "--test", task / "test")
    for found in first, second:
        network = RunRecord(found["folder"]).plan.settings.network
        assert (network.train.steps, network.pretrain.steps) == (3, 5)
    assert (first["model_uri"], first["metrics"]["estimate"]) == (second["model_uri"], second["metrics"]["estimate"])
    with pytest.raises(UserError, match="--minutes cannot shorten"):
        call("run", "--minutes=1", "--preset=paper", *options(inputs(task)))
