from dataclasses import asdict

from pacflow.components.running import read_result, running
from pacflow.models.stored import StoredModel
from pacflow.registry import versions
from pacflow.storage.home import open_place


def register(run: str, baseline: str, adapted: str, evaluation: str) -> str:
    with running(run, "register") as step:
        plan, choice = step.run.plan, read_result(evaluation)["choice"]
        is_baseline = choice["model"] == "baseline"
        settings = plan.settings.baseline() if is_baseline else plan.settings
        folder = open_place(baseline if is_baseline else adapted)
        tags = {
            "method": settings.method,
            "pretext": settings.pretext,
            "backbone": settings.model.backbone,
            "choice": choice["reason"],
        }
        model = StoredModel.open(step.run.store, folder)
        version = versions.register(plan.tracked, settings.name, model, folder.name, tags)
        standing = (
            "It is the champion."
            if version.is_champion
            else "It is the challenger: the champion stays until you move that alias in MLflow."
        )
        record = step.run.place / "registration.json"
        record.write_json({**asdict(version), "uri": version.uri, "standing": standing})
        step.status.state, step.status.note = "done" if version.is_new else "reused", version.uri
        if is_baseline:
            step.status.notices = [f"The baseline is registered. {choice['reason']}"]
        return record.uri
