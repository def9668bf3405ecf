"""The analyze step."""

from typing import Any

from pacflow.data.snapshot import Snapshot
from pacflow.evaluation.summary import analysis_metrics
from pacflow.models.starting import starting_backbone
from pacflow.runs.candidates import best_adapted, candidate_settings, weights_key
from pacflow.runs.inference import open_model
from pacflow.runs.step import keys, read_result, running
from pacflow.store import layout
from pacflow.store.home import open_path
from pacflow.store.path import StorePath


def analyze(run: str, snapshot: str, pretrained: str, adapted: str, metrics: dict[str, float]) -> str:
    with running(run, "analyze") as step:
        store, candidate = step.run.store, best_adapted(step.run)
        settings = candidate_settings(step.run, candidate)
        if candidate == "network":
            pretrained = made.uri if (made := step.run.result_of("net-pretrain")) else ""
        if own_start := step.run.start if candidate in ("own", "student") else None:
            pretrained = ""
        maps = step.run.about.kind != "cell"  # only a report shows them

        def make(_: StorePath) -> dict[str, Any]:
            from pacflow.evaluation import analysis
            from pacflow.models.features import FeatureCache

            model = open_model(step, adapted)
            spec = own_start.spec.backbone if own_start else None
            spec = spec or starting_backbone(store, settings, weights_key(step.run, settings))
            start = FeatureCache(
                store, spec, layout.backbone(store, spec.weights_key), model.cache.device, step.progress
            )
            stages: dict[str, analysis.Embed] = {"start": lambda images: start.features(images).numpy()}
            if pretrained:
                stages["pretrained"] = open_model(step, pretrained).features
            stages["adapted"] = model.features
            data = Snapshot.load(open_path(snapshot), with_answers=True)
            return analysis.analyze(data, stages, model.probabilities, settings.seed, maps)

        uri = step.result("analyze", [keys(snapshot, pretrained, adapted), maps], make).uri
        found = read_result(uri)
        metrics.update(analysis_metrics(found))
        if all(distances := [stage["bhattacharyya"] for stage in found["stages"].values()]):
            step.status.note = "Bhattacharyya distance " + ", then ".join(f"{value:.3f}" for value in distances)
        return uri
