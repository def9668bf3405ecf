"""The package as users install it, run from outside the checkout."""

import os
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest
from samples import SHORT_DEMO, outcome, pacflow

pytestmark = pytest.mark.services
CHECKOUT = Path(__file__).parents[2]


def environment_with(requirement, folder):
    """A new environment that borrows this one's dependencies, which are several gigabytes, but not its pacflow."""
    venv.create(folder)
    python = folder / "bin/python"
    subprocess.run([sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", requirement], check=True)
    (packages,) = folder.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    where = subprocess.check_output(
        [python, "-c", "import pacflow.pipelines; print(pacflow.pipelines.__file__)"], cwd=folder
    )
    assert os.fsdecode(where).startswith(str(packages))
    return folder / "bin/pacflow"


def test_a_wheel_runs_the_demo(tmp_path):
    subprocess.run([sys.executable, "-m", "build", "--outdir", tmp_path, CHECKOUT], check=True, cwd=tmp_path)
    (wheel,) = tmp_path.glob("*.whl")
    assert {name.split("/")[0].split("-")[0] for name in zipfile.ZipFile(wheel).namelist()} == {"pacflow"}
    program = environment_with(wheel, tmp_path / "an environment")
    assert outcome(pacflow(tmp_path / "home", *SHORT_DEMO, program=program))["metrics"]["accuracy"] > 0.2
    assert {"page.css", "layout.html"} <= {name.rpartition("/")[2] for name in zipfile.ZipFile(wheel).namelist()}


@pytest.mark.skipif(not (CHECKOUT / ".git").exists(), reason="not a git checkout")
def test_a_git_install_runs_the_demo(tmp_path):
    program = environment_with(f"git+{CHECKOUT.as_uri()}", tmp_path / "environment")
    found = outcome(pacflow(tmp_path / "home", *SHORT_DEMO, program=program))
    assert found["model_uri"] == "models:/digits/1"
