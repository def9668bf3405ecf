"""The register step."""

from pacflow.data.holdout import enter
from pacflow.data.inputs import ADDED, DataReport
from pacflow.data.ledger import ModelFolder
from pacflow.data.snapshot import Snapshot
from pacflow.models.stored import StoredModel
from pacflow.registry import versions
from pacflow.runs.candidates import candidate_settings
from pacflow.runs.pairing import remember, require_pairing
from pacflow.runs.step import keys, read_result, running
from pacflow.runs.transitions import pass_stopping
from pacflow.store.home import open_path


def register(run: str, snapshot: str, baseline: str, adapted: str, evaluation: str) -> str:
    with running(run, "register") as step:
        plan, evaluated = step.run.plan, read_result(evaluation)
        data = Snapshot.load(open_path(snapshot), with_answers=True)
        choice = evaluated["choice"]
        is_baseline = choice["model"] == "baseline"
        settings = candidate_settings(step.run, evaluated["candidate"])
        folder = open_path(baseline if is_baseline else adapted)
        tags = {
            "method": settings.method,
            "pretext": settings.pretext,
            "backbone": settings.model.backbone,
            "candidate": evaluated["candidate"],
            "choice": choice["reason"],
            versions.SNAPSHOT: keys(snapshot)[0],
            versions.LABELS: data.digest("labeled"),
            versions.RUN: step.run.id,
        }
        if (own := evaluated["candidates"].get(evaluated["candidate"])) and (found := own["estimate"])["checked"]:
            tags |= {versions.ESTIMATE_LOW: str(found["low"]), versions.ESTIMATE_HIGH: str(found["high"])}
        model = StoredModel.open(step.run.store, folder).with_temperature(evaluated["temperature_factor"])
        own_folder, listing = ModelFolder(step.run.store, settings.name), step.run.listing.read_json()
        added = {file.sha256 for file in DataReport.from_dict(listing).inputs.get(ADDED, [])}
        with own_folder.editing() as ledger:  # and no two runs take one number
            enter(ledger, data, added, read_result(snapshot)["named_groups"])
            require_pairing(step.run.store)
            pass_stopping(step.run)
            remember(step.run.store, plan.tracked)
            version, is_new = versions.register(plan.tracked, settings.name, model, folder.name, tags)
            for record in (ledger.trained[image] for image in data.images("labeled")):
                record["versions"] = sorted({*record.get("versions", []), version.number})
        own_folder.change_policy(step.run.request())
        record_file = step.run.registration
        record_file.write_json({"number": version.number, "model_id": version.model_id, "uri": version.uri})
        step.status.state, step.status.note = "done" if is_new else "reused", version.uri
        if is_baseline:
            step.status.notices = [f"The baseline is registered. {choice['reason']}"]
        return record_file.uri
