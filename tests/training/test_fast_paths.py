"""The checks of the GPU's fast paths, and its failures, played on the CPU."""

from contextlib import contextmanager
from dataclasses import replace

import pytest
import torch
from samples import fitting, inputs

from pacflow.errors import RunError, UserError
from pacflow.evaluation.comparison import setback
from pacflow.methods.objective import Stream
from pacflow.models.hardware import choose_device
from pacflow.models.inference import Inference
from pacflow.models.stored import StoredModel
from pacflow.training.cuda_graph import record_cuda_graph
from pacflow.training.gpu_checks import GpuChecks, made_up
from pacflow.training.loop import Callbacks

CPU = torch.device("cpu")
SHORT = {"train.steps": 6, "cuda_graphs": False}


def use(monkeypatch, dtype):
    for module in "loop", "gpu_checks":
        monkeypatch.setattr(f"pacflow.training.{module}.half_precision", lambda device: dtype)


def break_half_precision(monkeypatch):
    convolve = torch.nn.Conv2d.forward

    def broken(self, images):
        found = convolve(self, images)
        return found if found.dtype == torch.float32 else found.roll(1, dims=1)

    monkeypatch.setattr(torch.nn.Conv2d, "forward", broken)


def weights(job, folder):
    found = job.run(folder, Callbacks())
    return found["notices"], StoredModel.open(job.store, folder).classifier().state_dict()


def test_the_check_of_half_precision_changes_nothing(store, task, monkeypatch):
    use(monkeypatch, torch.bfloat16)
    job = fitting(
        store, inputs(task) | SHORT | {"model.backbone": "resnet10t", "model.weights": "random", "model.image_size": 64}
    )
    notices, checked = weights(job, store / "checked")
    monkeypatch.setattr("pacflow.training.loop.Loop.against_float32", lambda *_: type("Found", (), {"agrees": True}))
    assert not notices
    torch.testing.assert_close(checked, weights(job, store / "unchecked")[1], atol=0, rtol=0)


def test_a_run_falls_back_to_float32_and_stays_there_when_it_is_resumed(store, task, monkeypatch):
    job = fitting(store, inputs(task) | SHORT | {"checkpoint_seconds": 0})
    _, plain = weights(job, store / "plain")
    use(monkeypatch, torch.bfloat16)
    break_half_precision(monkeypatch)

    def interrupt(activity, done, total):
        if done == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        job.run(store / "model", Callbacks(interrupt))
    (notice,), found = weights(job, store / "model")
    assert "training runs in float32" in notice
    torch.testing.assert_close(found, plain)


@pytest.mark.parametrize("is_faithful", [True, False])
def test_a_recording_that_strays_is_given_up(store, task, monkeypatch, is_faithful):
    use(monkeypatch, torch.bfloat16)
    _, plain = weights(fitting(store, inputs(task) | SHORT), store / "plain")
    record = lambda update, slots: (lambda: update(slots)) if is_faithful else dict  # noqa: E731
    monkeypatch.setattr("pacflow.training.loop.record_cuda_graph", record)
    notices, found = weights(fitting(store, inputs(task) | SHORT | {"cuda_graphs": True}), store / "model")
    assert ["strays from the plain one" in notice for notice in notices] == ([] if is_faithful else [True])
    torch.testing.assert_close(found, plain)


def test_doctors_checks_pass_and_can_fail(monkeypatch):
    use(monkeypatch, torch.bfloat16)
    monkeypatch.setattr("pacflow.training.loop.record_cuda_graph", lambda update, slots: lambda: update(slots))
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    with made_up(0, "convnet", 16) as job:
        checks = GpuChecks(job, CPU, timed_steps=1).by_name(processes=2)
        found = {name: check() for name, check in checks.items()}
        assert all("cosine of" in found[name] for name in ("bf16", "fp16", "recorded step"))
        assert found["processes"].startswith("2 of them. The update has a cosine of 1.000")
        break_half_precision(monkeypatch)
        for name in "bf16", "fp16", "recorded step":
            with pytest.raises(RunError, match="stray"):
                checks[name]()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_doctors_checks_pass_on_this_gpu():
    with made_up(1, "resnet18", 128) as job:
        checks = GpuChecks(job, choose_device(1)).by_name(torch.cuda.device_count())
        assert "A step takes" in " ".join(check() for check in checks.values())


def test_an_overflow_in_the_first_step_leaves_no_stray_momentum(store, task):
    loop, _, _ = fitting(store, inputs(task) | SHORT).assemble(Callbacks())
    loop.state.scaler = torch.amp.GradScaler("cpu", init_scale=float("inf"))
    torch.use_deterministic_algorithms(True)  # which fills uninitialised memory with NaN
    try:
        loop.step()
    finally:
        torch.use_deterministic_algorithms(False)
    buffers = [state["momentum_buffer"] for state in loop.state.optimizer.state.values()]
    assert buffers and all((buffer == 0).all() for buffer in buffers)


def test_a_failed_capture_gives_the_stream_back(monkeypatch):
    streams = ["default"]

    @contextmanager
    def on_stream(stream):
        before, streams[0] = streams[0], stream
        try:
            yield
        finally:
            streams[0] = before

    @contextmanager
    def capture(graph, **_):
        """As PyTorch's, whose ending raises before it has restored the stream."""
        before, streams[0] = streams[0], "capture"
        yield
        streams[0] = before

    def update(_):
        raise RuntimeError("operation not permitted when stream is capturing")

    for name, value in {
        "stream": on_stream,
        "graph": capture,
        "current_stream": lambda: streams[0],
        "CUDAGraph": object,
    }.items():
        monkeypatch.setattr(torch.cuda, name, value)
    with pytest.raises(RuntimeError, match="not permitted"):
        record_cuda_graph(update, {})
    assert streams == ["default"]


def test_a_gpu_whose_driver_is_too_old_is_an_error_and_not_a_cpu(monkeypatch):
    def initialise():
        raise RuntimeError("The NVIDIA driver on your system is too old (found version 12020).")

    monkeypatch.setattr(torch.version, "cuda", "13.0")
    for name, value in {"device_count": lambda: 1, "is_available": lambda: False, "init": initialise}.items():
        monkeypatch.setattr(torch.cuda, name, value)
    with pytest.raises(UserError, match=r"CUDA 13\.0.*found version 12020.*cuda12"):
        choose_device(1)


def test_finetuning_sees_the_source_where_the_adapter_did_and_is_judged_against_it(store, task):
    values = {"model.frozen": True, "finetune.steps": 20, "finetune.learning_rate": 10, "finetune.share": 1}
    job = fitting(store, inputs(task, "validation") | values | {"train.steps": 100, "augment.flip": False})
    job.run(store / "adapter", Callbacks())
    adapter = StoredModel.open(store, store / "adapter")
    frozen, tuning = (
        replace(job, start=adapter, continues=True, stage=stage).assemble(Callbacks())[0]
        for stage in ("train", "finetune")
    )
    assert frozen.batches.source_shift.norm() > 0
    streams = {role: Stream((role,), 6, ("plain",)) for role in ("source", "labeled")}
    for role in streams:
        found = (loop.objective.features(loop.batches.batch(streams, 0)[role].views[0]) for loop in (frozen, tuning))
        torch.testing.assert_close(*found, atol=0.05, rtol=0.05)

    replace(job, stage="finetune", start=adapter).run(store / "wrecked", Callbacks())
    before, after = (Inference(store, StoredModel.open(store, store / name), CPU) for name in ("adapter", "wrecked"))
    assert setback(job.snapshot, before, before) is None
    assert "broke" in setback(job.snapshot, before, after)
