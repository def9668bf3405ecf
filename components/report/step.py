import json
import tempfile
from dataclasses import asdict
from pathlib import Path

import yaml
from kfp.dsl import HTML

from pacflow.components.run_folder import Plan
from pacflow.components.running import keys, read_result, running
from pacflow.config.request import flatten
from pacflow.data.shards import pixel_shards
from pacflow.evaluation.report import Findings, render
from pacflow.evaluation.summary import analysis_metrics, evaluation_metrics, verdict
from pacflow.storage.home import open_place
from pacflow.tracking.runs import metric_name


def report(
    run: str, snapshot: str, models: dict[str, str], evaluation: str, analysis: str, registration: str, page: HTML
) -> None:
    with running(run, "report") as step:
        folder, plan = step.run, step.run.plan
        findings = Findings(
            name=plan.settings.name,
            recipe=plan.recipe,
            settings=dict(flatten(plan.settings.model_dump())),
            data=read_result(snapshot),
            histories={name: read_result(uri)["history"] for name, uri in models.items() if uri},
            evaluation=read_result(evaluation),
            analysis=read_result(analysis),
            registration=open_place(registration).read_json(),
            steps={name: asdict(status) for name, status in folder.statuses().items() if name != "report"},
        )
        html = render(findings, pixel_shards(folder.store, plan.settings.model.stored_size)).encode()
        Path(page.path).write_bytes(html)
        (folder.place / "report.html").write(html)
        metrics = evaluation_metrics(findings.evaluation) | analysis_metrics(findings.analysis)
        _log(plan, findings, metrics, snapshot, html)
        (folder.place / "outcome.json").write_json(
            {
                "run_id": plan.tracked.run_id,
                "model_uri": findings.registration["uri"],
                "champion": findings.registration["is_champion"],
                "registered": findings.evaluation["choice"]["model"],
                "accuracy_on": findings.evaluation["headline"],
                "verdict": ". ".join(verdict(findings.evaluation)),
                "metrics": metrics,
            }
        )


def _log(plan: Plan, findings: Findings, metrics: dict[str, float], snapshot: str, html: bytes) -> None:
    tracked, evaluation = plan.tracked, findings.evaluation
    for name, history in findings.histories.items():
        tracked.log_curve(name, history)
    chosen, per_class = evaluation["choice"]["model"], {}
    if scores := evaluation["sets"].get(evaluation["headline"]):
        accuracies = enumerate(zip(evaluation["classes"], scores[chosen]["per_class"], strict=True))
        # Numbered, since two names may differ only in characters that MLflow refuses.
        per_class = {f"class/{k} {metric_name(name)}": value for k, (name, value) in accuracies if value is not None}
    seconds = {f"seconds/{name}": status["seconds"] for name, status in findings.steps.items()}
    tags = {
        "pacflow.snapshot": keys(snapshot)[0],
        "pacflow.model": findings.registration["uri"],
        "pacflow.registered": chosen,
        "pacflow.accuracy_on": evaluation["headline"] or "not measured",
    }
    tracked.log(metrics | per_class, tags, findings.registration["model_id"])
    tracked.log(seconds | {f"images/{role}": count for role, count in findings.data["counts"].items()}, {})
    files = {
        "report.html": html,
        "settings.yaml": yaml.safe_dump(plan.settings.model_dump(), sort_keys=False, allow_unicode=True).encode(),
        "manifest.parquet": (open_place(snapshot) / "manifest.parquet").read(),
        **{f"{name}.json": json.dumps(getattr(findings, name)).encode() for name in ("data", "evaluation", "analysis")},
    }
    with tempfile.TemporaryDirectory() as scratch:
        for name, content in files.items():
            Path(scratch, name).write_bytes(content)
        tracked.log_files(Path(scratch))
    tracked.close("FINISHED")
