"""A method is one file."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from samples import TINY, inputs, options, outcome, pacflow

import pacflow as package
from pacflow.runs.record import RunRecord

TOY = """
from pydantic import Field

from pacflow.config.method_settings import MethodSettings
from pacflow.methods.source_and_target import TwoUpdates


class ToySettings(MethodSettings):
    key = "toy"
    weight: float = Field(0.1, ge=0, description="Of the toy's loss.")


class Toy(TwoUpdates):
    name, title, sections, needs_source = "toy", "The toy", (ToySettings,), True

    def adapt(self, batch):
        features = self.features(batch["unlabeled"].views[0])
        yield "loss_toy", self.settings.section(ToySettings).weight * features.square().mean().clamp(min=1, max=1)
"""


def test_a_new_file_gives_a_method_with_its_own_settings_needs_and_title(task, tmp_path):
    copy = Path(shutil.copytree(Path(package.__file__).parent, tmp_path / "site/pacflow"))
    (copy / "methods/toy.py").write_text(TOY)

    def command(*arguments):
        return pacflow(tmp_path / "home", *arguments, env={"PYTHONPATH": str(copy.parent)})

    result = command("run", "--method=toy", "--set=toy.weight=0.25", "--json", *options(TINY | inputs(task)))
    assert RunRecord(outcome(result)["folder"]).statuses()["train"].curve[-1]["loss_toy"] == 0.25
    assert "30 steps of The toy" in result.stderr
    assert "Of the toy's loss." in command("settings").stdout
    assert "TOY needs source images" in command("check", "--method=toy", f"--target={task}/test").stderr


def test_an_ordinary_request_is_resolved_without_torch():
    program = (
        "import sys; from pacflow.config.auto import Sizes; from pacflow.config.presets import resolve;"
        "resolve({'data': {'target': 't'}}, Sizes(9, 9, 9), 0)[0].in_use(); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True, env=os.environ)
