"""What is served changes only for a reason, and what a run says of it can be trusted."""

import shutil
import signal
from pathlib import Path

import pytest
from in_process import call, call_json
from PIL import ImageOps
from samples import CLASSES, inputs, options, result_of, save, shape, started, wait_until
from trained import QUICK

from pacflow.api import runs
from pacflow.data.ledger import ModelFolder
from pacflow.errors import RunError, UserError
from pacflow.registry import versions
from pacflow.registry.following import ChampionModel
from pacflow.registry.versions import aliases
from pacflow.runs.record import RunRecord
from pacflow.steps import analyze, gate
from pacflow.store.home import open_store
from pacflow.tracking.connection import connected


def run_again(project, **changes):
    return call_json("run", "--name=shapes", *options(QUICK | inputs(project.data, "test") | changes))


def newest_run():
    return RunRecord((open_store() / "runs").children()[-1].uri)


def test_with_no_evidence_the_champion_stays_and_the_ending_leads_with_that(project):
    project.arrive(100)
    text = call("retrain", "--name=shapes", "--seed=1")
    assert text.strip().startswith("Version 1 stays the champion; version 2 waits")
    assert ("Served  models:/shapes/1" in text, "Use it" in text, "Adaptation" in text) == (True, False, False)
    assert "<h1>Version 1 stays the champion" in newest_run().report.read().decode()
    assert aliases("shapes") == {"champion": 1, "challenger": 2}


@pytest.mark.parametrize(
    ("filed_as", "every", "decision"),
    [
        (CLASSES, 2, "favoured"),
        (CLASSES, 1, "favoured"),
        (CLASSES[1:] + CLASSES[:1], 2, "rejected"),
        (CLASSES[1:] + CLASSES[:1], 99, "rejected"),
    ],
)
def test_new_labels_that_help_are_promoted_and_wrong_ones_are_not(project, filed_as, every, decision):
    for name, label in zip(CLASSES, filed_as, strict=True):
        for seed in range(200, 208):  # some come from a camera that gives negatives
            image = shape(name, seed, True)
            save(image if seed % every else ImageOps.invert(image), project.data / f"labeled/{label}/{name}{seed}.png")
    found = project.retrain("data.holdout_share=0", "train.steps=150")
    assert found["gate"]["decision"] == decision, found["gate"]


def test_a_policy_belongs_to_the_name(project):
    run_again(project, **{"gate.unverified": "promote", "retrain.keep_versions": 7})
    assert run_again(project, seed=1)["gate"]["decision"] == "unverified"
    assert {"gate.unverified=promote", "retrain.keep_versions=7"} <= set(call("policy", "shapes").split())
    call("policy", "shapes", "--set=gate.unverified=wait")
    assert project.retrain("seed=2")["gate"]["decision"] == "waiting"
    with pytest.raises(UserError, match="no part of a name's policy"):
        call("policy", "shapes", "--set=train.steps=3")


def test_a_stop_in_the_last_steps_either_stops_or_says_that_it_is_too_late(project, monkeypatch):
    def stopping_in(module, name):
        own = getattr(module, name)

        def step(*arguments):
            try:
                runs.stop(newest_run())
            except UserError as error:
                said.append(str(error))
            return own(*arguments)

        patch.setattr(module, name, step)

    said = []
    with monkeypatch.context() as patch, pytest.raises(RunError, match="cancelled"):
        stopping_in(analyze, "analyze")
        project.retrain("seed=1", "gate.unverified=promote")
    assert (said, newest_run().state(), len(versions.all_versions())) == ([], "stopped", 1)
    with monkeypatch.context() as patch:
        stopping_in(gate, "gate")
        assert project.retrain("seed=1", "gate.unverified=promote")["champion"]
    assert (said[0].startswith("It is too late to stop"), newest_run().state()) == (True, "finished")


def test_an_interruption_while_registering_lets_the_run_finish(project):
    earlier = newest_run().id
    with started(project.home, "retrain", "--name=shapes", "--seed=1") as process:
        with ModelFolder(open_store(), "shapes").place.lock():  # the gate waits for it
            wait_until(lambda: newest_run().id != earlier and newest_run().past_stopping.exists())
            process.send_signal(signal.SIGTERM)  # which it takes as Ctrl-C
            assert any("too late to stop" in line for line in process.stderr)
        assert (result_of(process).returncode, newest_run().state()) == (0, "finished")


def test_serve_follows_a_name_that_was_deleted_and_made_again(project):
    served = ChampionModel("shapes")
    with connected() as client:
        client.delete_registered_model("shapes")
    for folder in project.data.glob("*/triangle"):
        folder.rename(folder.with_name("wedge"))
    assert run_again(project)["model_uri"] == "models:/shapes/1"
    served.refresh()
    answer = served.loaded.model.predict({"image": [(project.data / "test/wedge/5.png").read_bytes()]})
    assert "wedge" in answer["probabilities"][0]


def test_a_class_that_got_worse_is_named_at_the_top(project):
    for domain in "source", "labeled":  # the triangles are now filed with another class, but for one odd picture
        for path in (project.data / domain / "triangle").iterdir():
            path.rename(project.data / domain / "letter_tee" / f"triangle {path.name}")
    save(shape("letter_ell", 9).rotate(180), project.data / "source/triangle/odd.png")
    found = project.retrain()
    assert "Clearly worse than under version 1: triangle fell from 100% to 0% of 8 images" in found["verdict"]
    page = Path(found["report"]).read_text()
    assert page.index("triangle fell from") < page.index("<h2>")


def test_five_images_give_no_headline_accuracy(project):
    for number, path in enumerate(sorted(project.data.glob("test/*/*"))[::5]):
        (folder := project.root / "few" / path.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder / f"{number}.png")
    found = project.retrain(f"data.test={project.root / 'few'}")
    assert "not yet measured: 5 labelled images that never train are too few, and 15 more" in found["verdict"]
    assert ("accuracy" in found["metrics"], found["accuracy_on"]) == (False, None)
