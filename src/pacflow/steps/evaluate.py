"""The evaluate step."""

from collections.abc import Callable
from typing import Any

from pacflow.data.snapshot import Snapshot
from pacflow.evaluation.summary import evaluation_metrics
from pacflow.runs import candidates
from pacflow.runs.inference import open_model
from pacflow.runs.step import keys, read_result, running
from pacflow.store.home import open_path
from pacflow.store.path import StorePath


def evaluate(
    run: str,
    snapshot: str,
    baseline: str,
    adapted: str,
    metrics: dict[str, float],
    show_confusion: Callable[[list[str], list[list[int]]], None],
) -> str:
    with running(run, "evaluate") as step:
        weighed, is_kept = candidates.weighed(step.run), step.run.plan.settings.start.keep_architecture

        def make(_: StorePath) -> dict[str, Any]:
            from pacflow.evaluation.comparison import compare

            data = Snapshot.load(open_path(snapshot), with_answers=True)
            return compare(data, open_model(step, baseline), open_model(step, adapted), weighed, is_kept)

        uri = step.result("evaluate", [keys(snapshot, baseline, adapted), weighed, is_kept], make).uri
        evaluation = read_result(uri)
        metrics.update(evaluation_metrics(evaluation))
        if scores := evaluation["sets"].get(evaluation["headline"]):
            show_confusion(evaluation["classes"], scores[evaluation["choice"]["model"]]["confusion"])
            step.status.note = ", ".join(
                f"{model} {scores[model]['accuracy']:.1%}" for model in ("baseline", "adapted")
            )
        else:
            step.status.note = "no test labels"
        return uri
