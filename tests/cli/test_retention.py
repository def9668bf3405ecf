"""What retraining removes by itself, and what it must not."""

import hashlib
import shutil
from pathlib import Path

from in_process import call, call_json
from samples import CLASSES, TINY, inputs, options, save, shape, states

from pacflow.data.listing import list_images
from pacflow.data.shards import Decoding, pixel_shards
from pacflow.models.prediction import predict
from pacflow.registry.lookup import find_model
from pacflow.store.home import open_store

FROZEN = TINY | {"model.frozen": True, "train.steps": 5}


def replace_images(folder, day):
    """Returns the new images' hashes."""
    shutil.rmtree(folder, ignore_errors=True)
    seeds = range(100 * day, 100 * day + 5)
    paths = [save(shape(name, seed, True), folder / f"{name}-{seed}.png") for name in CLASSES for seed in seeds]
    return [hashlib.sha256(path.read_bytes()).hexdigest() for path in paths]


def test_a_stream_stays_bounded_and_the_rest_of_the_store_is_left_alone(task, home):
    values, store = FROZEN | inputs(task) | {"data.unlabeled": Path("stream").absolute()}, open_store()
    checked = replace_images(Path("stream"), 9)
    home.mkdir()
    call("check", *options(values))
    (checkpoint := store / f"results/train/{'0' * 32}/checkpoint.safetensors").write(b"to be resumed")
    days, tidied = [], []
    for day in range(1, 6):  # the champion stays the first
        days.append(replace_images(Path("stream"), day))
        found = call_json("retrain", "--name=stream", *options(values | {"gate.unverified": "wait"}))
        tidied.append(states(found)["tidy"] == "done")
    assert tidied == [False, False, False, False, True]
    pixels = pixel_shards(store, Decoding(16))
    assert [len(pixels.missing(images)) for images in (checked, *days)] == [0, 0, 15, 0, 0, 0]
    assert checkpoint.exists()
    assert call("predict", "models:/stream/2", "stream").count("\n") == 16
    copies = list((home / "mlflow").rglob("backbone.safetensors"))
    assert (len(copies), len({path.stat().st_ino for path in copies})) == (5, 1)


def test_a_prediction_outlasts_the_removal_of_its_cached_features(task, home, monkeypatch):
    monkeypatch.setattr("pacflow.data.packing._SHARD_BYTES", 4 * 3 * 16**2)
    call("run", "--name=shapes", *options(FROZEN | inputs(task)))
    store, model = open_store(), find_model("shapes")
    listed = list_images(store.files, str(task / "unlabeled"), "IMAGES").images
    expected, predictions = list(predict(store, model, listed)), predict(store, model, listed)
    first = next(predictions)
    (store / "features").remove()
    assert [row[:2] for row in (first, *predictions)] == [row[:2] for row in expected]
