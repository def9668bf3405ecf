"""The manual's commands, in the order in which a reader meets them, with a tiny network."""

import csv
import re
import runpy
import shutil
import sys
from pathlib import Path

import pytest
import torch
import torchvision
from in_process import call
from samples import CHECKOUT, CLASSES, LEARNS, documented, save, shape

from pacflow.api.distilling import distill
from pacflow.config import presets
from pacflow.config.request import nest, overlay

PAGES = [
    "README.md",
    *(
        f"docs/{name}.md"
        for name in ("tutorial", "data", "training", "retraining", "models", "own-model", "page", "methods", "deploy")
    ),
]
FOLDERS = {
    "photos": "source",
    "few-sketches": "labeled",
    "sketches": "unlabeled",
    "labelled-sketches": "test",
    "new-sketches": "test",
}
FOLDERS |= {"office31/webcam": "source", "office31/amazon": "test"}


def fill_in(table):
    rows = list(csv.DictReader(table.read_text().splitlines()))
    table.write_text(
        "path,label\n" + "\n".join(f"{row['path']},{Path(row['path']).name.split('-')[0]}" for row in rows)
    )


def test_every_command_runs(home, task, kubeflow, monkeypatch, capsys):
    for name, original in FOLDERS.items():
        shutil.copytree(task / original, name)
    Path("studies").symlink_to(CHECKOUT / "studies")
    save(shape(CLASSES[0], 0), Path("cat.png"))
    torch.save(torchvision.models.resnet18(num_classes=3).state_dict(), "model.pt")
    Path("labels.txt").write_text("\n".join(CLASSES))
    Path("preprocessing.json").write_text('{"input_size": [3, 32, 32]}')
    tiny, served = nest(LEARNS | {"model.weights": "random", "train.steps": 60}), []

    def resolve(request, *rest):
        budgeted = {"model": {"frozen": True}} if request.keys() & {"minutes", "start"} else {}
        budgeted |= {"start": {"steps": 2, "teaching_steps": 2}} if "start" in request else {}
        return presets.resolve(overlay(request, tiny, budgeted), *rest)

    for module in "steps.configure", "api.doctor":
        monkeypatch.setattr(f"pacflow.{module}.resolve", resolve)

    def small_and_untrained(reference, backbone, name, images, *_):
        return distill(reference, backbone, name, images, "random", 32, 2)

    monkeypatch.setattr("pacflow.api.distilling.distill", small_and_untrained)
    for endless in "uvicorn.run", "pacflow.web.server.serve", "pacflow.scheduling.scheduler.keep_schedules":
        monkeypatch.setattr(endless, lambda *arguments, **options: served.append(arguments))  # other tests run these
    monkeypatch.setattr("pacflow.registry.following.ChampionModel.follow", lambda *arguments: None)
    monkeypatch.setattr("pacflow.launch.submission._POLL_SECONDS", 0)

    for page in PAGES:
        commands, files = documented(page, "pacflow")
        for name, text in files.items():
            Path(name).write_text(text)
        if "deploy" in page:
            monkeypatch.setenv("KF_PIPELINES_ENDPOINT", kubeflow.host)
        for _, *arguments in commands:
            if arguments[0] == "label" and len(arguments) == 3 and arguments[-1].endswith(".csv"):
                fill_in(Path(arguments[-1]))
            if arguments[:2] == ["promote", "animals"]:
                call("promote", "animals", 2)  # whatever the gate said of it
            call(*arguments)
        for program in re.findall(r"```python\n(.*?)```", (CHECKOUT / page).read_text(), re.DOTALL):
            exec(program)
            assert CLASSES[0] in capsys.readouterr().out
    assert len(served) == 4


@pytest.mark.parametrize(
    "page", [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere_and_no_command_is_passed_over(page, monkeypatch):
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / (target or page.name)
        assert file.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
    name = str(page.relative_to(CHECKOUT))
    for _, command, file, *_ in documented(name, "pacflow")[0] if name not in PAGES else []:
        assert (command, (CHECKOUT / file).parent.name) == ("study", "studies")  # test_studies.py validates them
    monkeypatch.syspath_prepend(CHECKOUT / "benchmarks")
    for _, script, *_ in documented(name, "python")[0]:
        monkeypatch.setattr(sys, "argv", [script, "--help"])
        with pytest.raises(SystemExit, match="0"):
            runpy.run_path(str(CHECKOUT / script), run_name="__main__")
