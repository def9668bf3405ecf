import csv
import io
from pathlib import Path

import pytest
from in_process import at_home, call, call_json
from mlflow import MlflowClient
from samples import CLASSES, TINY, inputs, options, pacflow, save, shape

from pacflow.api.requests import build_study
from pacflow.config.datasets import DATASETS
from pacflow.config.study import Study
from pacflow.errors import UserError

CHECKOUT = Path(__file__).parents[2]
SHIPPED = sorted((CHECKOUT / "studies").glob("*.yaml"))
TOY = TINY | {"train.steps": 2, "pretrain.steps": 2, "model.weights": "random", "simsiam.width": 16}


def table(folder):
    return list(csv.DictReader(io.StringIO(Path(folder, "table.csv").read_text())))


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    """A root with the domains of every data set, and a home that the studies share."""
    root = tmp_path_factory.mktemp("datasets")
    for domain in "amazon", "webcam", "Real", "Clipart", "real", "sketch":
        paths = [f"{domain}/{name}/{seed}.png" for name in CLASSES for seed in range(25)]
        for path in paths:
            save(shape(path.split("/")[1], path, domain.lower() != "real"), root / path)
        lines = [f"{path} {CLASSES.index(path.split('/')[1])}" for path in paths]
        (root / f"labeled_source_images_{domain}.txt").write_text("\n".join(lines))
    return root


@pytest.mark.parametrize(
    "file", [*SHIPPED, *sorted(CHECKOUT.glob("benchmarks/studies/*.yaml"))], ids=lambda file: file.stem
)
def test_every_cell_of_a_shipped_study_is_valid(file):
    cells = Study.parse(build_study(file, [], ["data.root=/data"])).cells()
    for data in (cell.request["data"] for cell in cells if "dataset" in cell.request["data"]):
        assert {data["source_domain"], data["target_domain"]} < {*DATASETS[data["dataset"]].domains, "none"}
    assert len(cells) > 2


@pytest.mark.parametrize("file", SHIPPED, ids=lambda file: file.stem)
def test_a_shipped_study_runs_at_toy_size(toy, file):
    """On one pair of domains, with one network."""
    only = {"table3": ["scenario=R to S"], "table5": ["scenario=W to A", "data.shots=3"]}
    only["table6"] = ["scenario=R to C", "data.shots=1", "method=s+t,cdac,pac"]  # table5 runs the other methods
    only["figure1"] = ["data.shots=0,20"]
    with at_home(toy / "home"):
        narrowed = [f"--only={axis}" for axis in only.get(file.stem, [])]
        found = call_json("study", file, *options(TOY | {"data.root": toy}), *narrowed)
    assert {(bool(row["mean"]), row["seeds"]) for row in table(found["folder"])} == {(True, "1")}


def test_a_failed_cell_loses_no_other_and_a_repeated_study_goes_on(task, tmp_path):
    (tmp_path / "rates.yaml").write_text(
        """
        grid:
          method: [s+t, mme]
          rate:
            =usual: {}
            wild: {train.head_learning_rate: 1e30}
        columns: [method]
        seeds: [0, 1]
        parallelism: 2
        paper: {=usual: [61.9, ~]}
        """
    )
    arguments = ["study", "rates.yaml", *options(TINY | inputs(task, "test") | {"train.steps": 5})]
    result = pacflow(tmp_path / "home", *arguments)
    assert result.returncode == 1
    assert "4 of 8 cells finished" in result.stderr
    assert "diverged" in result.stderr
    assert "[61.9]" in result.stdout
    (folder,) = [path.parent for path in tmp_path.glob("home/store/runs/*/table.csv")]
    rows = table(folder)
    assert [(row["rate"], row["seeds"], row["failed"]) for row in rows[1:3]] == [
        ("'=usual", "2", "0"),
        ("wild", "0", "2"),
    ]

    mlflow = MlflowClient(f"sqlite:///{tmp_path}/home/mlflow.db")

    def cells():
        runs = mlflow.search_runs([mlflow.get_experiment_by_name("rates").experiment_id])
        return [run for run in runs if "method" in run.data.params]

    finished = [run for run in cells() if run.info.status == "FINISHED"]
    own = [100 * run.data.metrics["adapted_accuracy"] for run in finished if run.data.params["method"] == "mme"]
    assert float(rows[1]["mean"]) == pytest.approx(sum(own) / 2, abs=1e-3)
    assert sorted(run.info.status for run in cells()) == ["FAILED"] * 4 + ["FINISHED"] * 4

    with at_home(tmp_path / "home"):
        again = call_json("study", tmp_path / "rates.yaml", *arguments[2:], "--only", "rate==usual")
    assert table(again["folder"]) == rows[:2]
    assert len(cells()) == 8
    assert {file.path for file in mlflow.list_artifacts(again["run_id"])} == {
        "plot.png",
        "table.csv",
        "table.html",
        "table.md",
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("grid: {method: [pac, mmee]}", "method cannot be 'mmee'"),
        ("grid: {train.stpes: [1]}", "Did you mean train.steps"),
        ("grid: {method: [pac]}\ncolumns: [shots]", "not an axis"),
        ("grid: {method: [pac]}\npaper: {mme: [1]}", "must be a row such as 'pac'"),
        ("grids: {method: [pac]}", "grids is not a known key"),
        pytest.param(f"grid: {{seed: {list(range(100))}, gpus: {list(range(99))}}}", "the limit is 5,000", id="huge"),
    ],
)
def test_mistakes_stop_a_study_before_it_starts(home, task, text, message):
    Path("study.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        call("study", "study.yaml", *options(inputs(task)))
    assert not home.exists()
