"""The three pipelines. They share one graph, which is built for a cluster or, without one, for this machine."""

from contextlib import nullcontext
from typing import Any, NamedTuple

from kfp import dsl

from pacflow.components.analyze import analyze
from pacflow.components.choose import choose
from pacflow.components.close import close
from pacflow.components.configure import configure
from pacflow.components.evaluate import evaluate
from pacflow.components.gate import gate
from pacflow.components.inspect import inspect
from pacflow.components.plan_study import plan_study
from pacflow.components.prepare import prepare
from pacflow.components.pretrain import pretrain
from pacflow.components.record import record
from pacflow.components.register import register
from pacflow.components.report import report
from pacflow.components.run_cells import run_cells
from pacflow.components.summarize import summarize
from pacflow.components.teach import teach
from pacflow.components.tidy import tidy
from pacflow.components.train import train
from pacflow.config.cluster import Cluster
from pacflow.pipelines.placement import Placer

COMPONENTS = (
    *(configure, prepare, inspect, pretrain, train, choose, evaluate, analyze, register, gate, report, tidy, close),
    *(teach, plan_study, run_cells, record, summarize),
)
# The run form shows no descriptions, so its names explain themselves. Each stands for a setting.
FORM = {
    "model_name": "name",
    "source_images": "data.source",
    "target_labeled_images": "data.labeled",
    "target_unlabeled_images": "data.unlabeled",
    "target_validation_images_optional": "data.validation",
    "target_test_images_optional": "data.test",
    "preset_auto_fast_or_paper": "preset",
    "method_optional": "method",
    "backbone_optional": "model.backbone",
}
OVERRIDES = "overrides_as_key_equals_value"
# Argo keeps every task's status in one object of at most 1 MiB, which holds the tasks of about twenty cells.
_MOST_BATCHES = 100


class Measured(NamedTuple):
    snapshot: Any
    baseline: Any
    adapted: Any
    evaluating: dsl.PipelineTask
    analysing: dsl.PipelineTask


def adaptation(retrain: bool, cluster: Cluster | None = None, job: str = dsl.PIPELINE_JOB_ID_PLACEHOLDER) -> Any:
    add = Placer(cluster)

    # kfp reads a return annotation as an output.
    def pipeline(  # type: ignore[no-untyped-def]
        model_name: str = "",
        source_images: str = "",
        target_labeled_images: str = "",
        target_unlabeled_images: str = "",
        target_validation_images_optional: str = "",
        target_test_images_optional: str = "",
        preset_auto_fast_or_paper: str = "",
        method_optional: str = "",
        backbone_optional: str = "",
        overrides_as_key_equals_value: str = "",
    ):
        with dsl.ExitHandler(add(close(job=job), "checking"), name="pacflow"):
            first = configure(
                job=job,
                retrain=retrain,
                name=model_name,
                source=source_images,
                labeled=target_labeled_images,
                unlabeled=target_unlabeled_images,
                validation=target_validation_images_optional,
                test=target_test_images_optional,
                preset=preset_auto_fast_or_paper,
                method=method_optional,
                backbone=backbone_optional,
                overrides=overrides_as_key_equals_value,
            )
            run = add(first, "checking").output
            with dsl.If(run != "", name="there is new data") if retrain else nullcontext():
                reporting = _deliver(add, run, _train(add, run))
                if retrain:
                    add(tidy(run=run)).after(reporting)

    description = "Retrain if there is new data." if retrain else "Adapt an image classifier to a new domain."
    return dsl.pipeline(pipeline, name="pacflow-retrain" if retrain else "pacflow-adapt", description=description)


def study(parallelism: int, cluster: Cluster | None = None, job: str = dsl.PIPELINE_JOB_ID_PLACEHOLDER) -> Any:
    add = Placer(cluster)

    def pipeline(study_as_yaml: str = ""):  # type: ignore[no-untyped-def]
        with dsl.ExitHandler(add(summarize(job=job), "checking"), name="study"):
            planning = plan_study(job=job, study=study_as_yaml, batches=_MOST_BATCHES if cluster else 0)
            with dsl.ParallelFor(add(planning, "checking").output, parallelism=parallelism, name="cells") as cells:
                if cluster:  # on several nodes, it trains through TrainJobs
                    add(run_cells(cells=cells), "training" if cluster.nodes == 1 else "scoring")
                else:
                    _measure(add, cells)

    return dsl.pipeline(pipeline, name="pacflow-study", description="Run a grid of settings, and tabulate it.")


def cell(job: str) -> Any:
    """One cell of a study, on this machine."""

    def pipeline():  # type: ignore[no-untyped-def]
        _measure(Placer(None), job)

    return dsl.pipeline(pipeline, name="pacflow-cell")


def _measure(add: Placer, job: Any) -> None:
    no_form = dict.fromkeys(configure.component_spec.inputs.keys() - {"job", "retrain"}, "")
    run = add(configure(job=job, retrain=False, **dict(sorted(no_form.items())))).output
    with dsl.If(run != "", name="it has not run before"):
        measured = _train(add, run)
        add(record(run=run)).after(measured.evaluating, measured.analysing)


def _train(add: Placer, run: Any) -> Measured:
    prepared = add(prepare(run=run), "decoding").outputs["Output"]
    snapshot = add(inspect(run=run, snapshot=prepared), "scoring").output

    def warm_up(name: str) -> Any:
        return add(pretrain(run=run, snapshot=snapshot, name=name), "training", name).output

    def fit(name: str, start: Any, *after: dsl.PipelineTask) -> Any:
        task = add(train(run=run, name=name, snapshot=snapshot, start=start), "training", name)
        return task.after(*after).outputs["Output"]

    def weigh(name: str, **models: Any) -> dsl.PipelineTask:
        models |= {"baseline": baseline, "own": own, "own_replica": own_replica}
        return add(choose(run=run, name=name, snapshot=snapshot, **models), "scoring", name)

    baseline, pretrained, for_network = fit("baseline", ""), warm_up("pretrain"), warm_up("net-pretrain")
    adapted, network, replica = fit("train", pretrained), fit("network", for_network), fit("replica", for_network)
    own, own_replica = fit("own", ""), fit("own-replica", "")
    shortlist = weigh("shortlist", adapted=adapted, network=network, replica=replica)
    adapted = weigh(
        "choose",
        adapted=fit("finetune", adapted, shortlist),
        network=fit("network-2", network, shortlist),
        replica=fit("replica-2", replica, shortlist),
    ).outputs["Output"]
    adapted = add(teach(run=run, snapshot=snapshot, baseline=baseline, adapted=adapted, own=own), "training").output
    evaluating = add(evaluate(run=run, snapshot=prepared, baseline=baseline, adapted=adapted), "scoring")
    analysing = add(analyze(run=run, snapshot=prepared, pretrained=pretrained, adapted=adapted), "scoring")
    return Measured(prepared, baseline, adapted, evaluating, analysing)


def _deliver(add: Placer, run: Any, measured: Measured) -> dsl.PipelineTask:
    snapshot, baseline, adapted, evaluating, analysing = measured
    evaluation = evaluating.outputs["Output"]
    registering = add(register(run=run, snapshot=snapshot, baseline=baseline, adapted=adapted, evaluation=evaluation))
    version = registering.after(analysing).output  # a run that fails registers nothing
    decision = add(gate(run=run, snapshot=snapshot, baseline=baseline, registration=version), "scoring")
    return add(report(run=run, registration=version, decision=decision.outputs["Output"]))
