"""The choose step."""

from typing import Any

from pacflow.data.snapshot import LEARNT_ROLES, Snapshot
from pacflow.evaluation.summary import candidate_metrics
from pacflow.models.starting import starting_backbone
from pacflow.models.stored import StoredModel
from pacflow.runs.candidates import candidate_settings
from pacflow.runs.inference import open_model
from pacflow.runs.record import RunRecord
from pacflow.runs.step import Step, keys, read_result, running
from pacflow.store.home import open_path
from pacflow.store.path import StorePath


def choose(
    run: str,
    name: str,
    snapshot: str,
    baseline: str,
    adapted: str,
    network: str,
    replica: str,
    own: str,
    own_replica: str,
    metrics: dict[str, float],
) -> str:
    settings = RunRecord(run).plan.settings
    if not settings.replicas or (name == "shortlist" and not network):
        return adapted
    with running(run, name) as step:
        plan, data = step.run.plan, Snapshot.load(open_path(snapshot))
        compared_on = keys(snapshot)[0]
        if plan.continued:
            compared_on = RunRecord.named(step.run.store, plan.champion_run).summary_of("choose")["compared_on"]

        def make(_: StorePath) -> dict[str, Any]:
            from pacflow.evaluation.ranking import rank

            candidates = step.run.summary_of("shortlist").get("candidates") if name == "choose" else None
            candidates = candidates or {
                "baseline": _by_replicas(step, data, "baseline", baseline),
                # Fine-tuning is too long to replicate, so its model is judged by the adapter that it starts from.
                "adapted": _by_replicas(step, data, "adapted", (step.run.result_of("train") or open_path(adapted)).uri),
            }
            if network:
                candidates["network"] = _network(step, data, network, replica, step.run.results()["replica"].uri)
            if own:
                candidates["own"] = _network(step, data, own, own_replica, own_replica)
            ranked = rank(candidates, len(data.classes), bool(set(data.images(*LEARNT_ROLES)) - data.pseudo_labeled()))
            shares = ranked.pop("further_shares") if name == "shortlist" and not plan.continued else {}
            further_steps = {key: count * settings.network.more_steps for key, count in shares.items()}
            return ranked | {"further_steps": further_steps, "compared_on": compared_on}

        models = keys(baseline, adapted, network, replica, *filter(None, (own, own_replica)))
        ingredients = [name, models, settings.replicas, settings.network.more_steps, plan.continued]
        found = read_result(step.result("choose", [*ingredients, plan.continued and compared_on], make).uri)
        metrics.update(candidate_metrics(found))
        step.status.note = _note(name, found)
        return {"adapted": adapted, "network": network, "own": own}[found["best_adapted"]]


def _note(name: str, found: dict[str, Any]) -> str:
    estimates = ", ".join(f"{key} {value['estimate']['accuracy']:.0%}" for key, value in found["candidates"].items())
    if name == "choose":
        return f"estimated: {estimates}"
    steps = found["further_steps"].get("network")
    return f"estimated: {estimates}; the network {f'gets {steps:,} more steps' if steps else 'stops here'}"


def _by_replicas(step: Step, data: Snapshot, candidate: str, model: str) -> dict[str, Any]:
    from pacflow.evaluation.replicas import trained_replicas, weigh
    from pacflow.models.hardware import choose_device

    store, plan = step.run.store, step.run.plan
    settings = candidate_settings(step.run, candidate)
    pretrained = step.run.result_of("pretrain") if candidate == "adapted" else None
    start = StoredModel.open(store, pretrained) if pretrained else starting_backbone(store, settings, plan.weights_key)
    replicas = trained_replicas(store, settings, data, start, choose_device(1 if settings.gpus else 0), step.progress)
    return weigh(data, open_model(step, model), replicas)


def _network(step: Step, data: Snapshot, network: str, replica: str, trial: str) -> dict[str, Any]:
    """`trial` is the replica as it was before it learnt every label."""
    from pacflow.evaluation.estimate import Maturity
    from pacflow.evaluation.replicas import Replica, weigh

    steps = read_result(network)["steps"]
    own = Replica(open_model(step, replica), open_model(step, trial), read_result(trial)["left_out"])
    maturity = Maturity(*(read_result(model)["steps"] / steps for model in (replica, trial)))
    return weigh(data, open_model(step, network), [own], maturity)
