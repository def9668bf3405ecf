"""The adaptation pipeline."""

from kfp import dsl

from pacflow.components.analyze.component import analyze
from pacflow.components.configure.component import configure
from pacflow.components.evaluate.component import evaluate
from pacflow.components.prepare.component import prepare
from pacflow.components.pretrain.component import pretrain
from pacflow.components.register.component import register
from pacflow.components.report.component import report
from pacflow.components.train.component import train


def _add(task: dsl.PipelineTask, name: str | None = None) -> dsl.pipeline_channel.PipelineChannel:
    task.set_caching_options(False)  # Kubeflow's cache cannot see that a bucket changed; the store's can
    if name:
        task.set_display_name(name)
    return task.outputs.get("Output")


@dsl.pipeline(name="pacflow-adapt")
def adapt(run: str):  # type: ignore[no-untyped-def]  # kfp reads a return annotation as an output
    """Adapt a classifier to a new domain. `run` is a run's folder in the store, which holds the request."""
    snapshot = _add(prepare(run=run, listing=_add(configure(run=run))))
    baseline = _add(train(run=run, name="baseline", snapshot=snapshot, start=""), "baseline")
    pretrained = _add(pretrain(run=run, snapshot=snapshot))
    trained = _add(train(run=run, name="train", snapshot=snapshot, start=pretrained), "train")
    adapted = _add(train(run=run, name="finetune", snapshot=snapshot, start=trained), "finetune")
    evaluation = _add(evaluate(run=run, snapshot=snapshot, baseline=baseline, adapted=adapted))
    analysis = _add(analyze(run=run, snapshot=snapshot, pretrained=pretrained, adapted=adapted))
    registering = register(run=run, baseline=baseline, adapted=adapted, evaluation=evaluation)
    registering.after(analysis.task)  # a run that fails registers nothing
    _add(
        report(
            run=run,
            snapshot=snapshot,
            pretrained=pretrained,
            baseline=baseline,
            trained=trained,
            adapted=adapted,
            evaluation=evaluation,
            analysis=analysis,
            registration=_add(registering),
        )
    )
