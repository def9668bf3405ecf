"""What a caller is told about a run that has ended."""

from typing import Any

from pacflow.errors import RunError, UserError
from pacflow.runs.record import Ending, RunRecord


def outcome_of(run: RunRecord, ending: Ending, where_to_look: str) -> dict[str, Any]:
    """Raises the run's failure."""
    if ending.status == "KILLED":
        raise RunError(ending.message)
    if ending.status == "FAILED":
        if ending.user_error:
            raise UserError(ending.message)
        raise RunError(f"The {ending.step} step failed. {ending.message}\n{where_to_look}")
    if ending.status == "UNCHANGED":
        nothing: dict[str, Any] = {"run_id": None, "model_uri": None, "report": None, "metrics": {}}
        return nothing | {"status": "no new data", "verdict": ending.message, "folder": run.place.uri}
    return {**run.outcome.read_json(), "status": "finished", "report": str(run.report.fetch()), "folder": run.place.uri}
