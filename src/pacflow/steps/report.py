"""The report step."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from pacflow.config.presets import describe_training
from pacflow.config.request import flatten
from pacflow.data.ledger import ModelFolder
from pacflow.data.shards import Decoding, pixel_shards
from pacflow.evaluation.report import ReportContent, render
from pacflow.evaluation.summary import gate_metrics
from pacflow.evaluation.verdict import verdict
from pacflow.runs.candidates import STEPS_OF, candidate_settings, further_steps
from pacflow.runs.results import Results
from pacflow.runs.step import running
from pacflow.store.home import open_path


def report(run: str, registration: str, decision: str, page: Path) -> None:
    with running(run, "report") as step:
        folder, plan, results = step.run, step.run.plan, Results(step.run)
        version, gate = open_path(registration).read_json(), open_path(decision).read_json()
        content = ReportContent(
            name=plan.settings.name,
            recipe=plan.recipe,
            candidates=_candidates(results),
            settings=dict(flatten(plan.settings.in_use())),
            data=results.data,
            histories=results.histories,
            evaluation=results.evaluation,
            analysis=results.analysis,
            registration=version,
            gate=gate,
            steps={name: asdict(status) for name, status in results.statuses.items() if name != "report"},
        )
        html = render(content, pixel_shards(folder.store, Decoding.for_run(plan.settings))).encode()
        page.write_bytes(html)
        folder.report.write(html)

        headline, chosen = results.evaluation["headline"], results.evaluation["choice"]["model"]
        results.metrics |= gate_metrics(gate, has_accuracy=bool(headline))
        accuracy_on = headline or ("holdout" if "accuracy" in results.metrics else None)
        tags = {
            "pacflow.model": version["uri"],
            "pacflow.registered": chosen,
            "pacflow.candidate": results.evaluation["candidate"],
            "pacflow.gate": gate["decision"],
            "pacflow.accuracy_on": accuracy_on or "not measured",
        }
        results.log(tags, {"report.html": html}, version["model_id"])
        folder.outcome.write_json(
            {
                "run_id": plan.tracked.run_id,
                "model_uri": version["uri"],
                "served": version["uri"] if gate["is_champion"] else f"models:/{plan.settings.name}/{gate['against']}",
                "champion": gate["is_champion"],
                "gate": {key: gate[key] for key in ("decision", "title", "reason")},
                "registered": chosen,
                "candidate": results.evaluation["candidate"],
                "accuracy_on": accuracy_on,
                "verdict": str(verdict(results.evaluation, gate)),
                "metrics": results.metrics,
            }
        )
        latest = {"run": folder.id, "request": plan.request, "listing": folder.listing.read_json()}
        ModelFolder(folder.store, plan.settings.name).latest.write_json(latest)


def _candidates(results: Results) -> dict[str, dict[str, Any]]:
    found = {}
    for name, weighed in results.evaluation["candidates"].items():
        settings = candidate_settings(results.run, name)
        recipe = describe_training(settings)
        if name == "network" and (more := further_steps(results.run, "network")):
            recipe += f", then {more:,} more"
        if name == "student":
            recipe = f"{settings.model.backbone}; {settings.train.steps:,} steps on the best candidate's answers"
        seconds = sum(status.seconds for step, status in results.statuses.items() if step in STEPS_OF[name])
        found[name] = {"recipe": recipe, "seconds": seconds, **weighed["estimate"]}
    return found
