"""Images of over 8 bits keep their contrast, and their brightness relative to each other."""

import io
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from in_process import call, call_json
from PIL import Image
from samples import CLASSES, encoded, options, shape
from trained import QUICK, rows

from pacflow.data.intensity import choose_range
from pacflow.registry.following import ChampionModel
from pacflow.standalone.decode import DecodeError, decode, deep_levels

SCENE = np.asarray(shape("letter_ell", 0, True).resize((48, 32), Image.BICUBIC)) / 255
GREY = SCENE.mean(axis=2)


def tiff(values, **options):
    tifffile.imwrite(buffer := io.BytesIO(), values, **options)
    return buffer.getvalue()


def png(values):
    return imagecodecs.png_encode(np.ascontiguousarray(values, np.uint16))


def spoilt(values, value):
    values = values.copy()
    values[5, 7] = value
    return values


CAMERAS = {
    "10 bits with a hot pixel": png(spoilt(20 + 120 * GREY, 1023)),
    "12-bit colour": png(4095 * SCENE),
    "12-bit colour, compressed": tiff((4095 * SCENE).astype(np.uint16), compression="lzw"),
    "thermal": png(29_000 + 400 * GREY),
    "signed": tiff((2000 * GREY - 1000).astype(np.int16)),
    "floats with a gap": tiff(spoilt(2 + 5 * GREY, np.nan).astype(np.float32)),
    "doubles with a no-data value": tiff(spoilt(GREY / 1000, -9999)),
    "colour in floats": tiff(SCENE.astype(np.float32), photometric="rgb"),
}


@pytest.mark.parametrize("camera", CAMERAS)
def test_the_contrast_survives(camera):
    found = decode(CAMERAS[camera], 32, choose_range([deep_levels(CAMERAS[camera])], [])).mean(axis=2)
    expected = decode(encoded(Image.fromarray((255 * GREY).astype(np.uint8))), 32).mean(axis=2)
    assert (np.corrcoef(found.flat, expected.flat)[0, 1] > 0.98, np.ptp(found) > 120) == (True, True)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_they_are_turned_upright_as_others_are(orientation):
    exif, values = Image.Exif(), (255 * GREY).astype(np.uint8)
    exif[0x0112] = orientation
    plain, deep = (encoded(Image.fromarray(each), exif=exif) for each in (values, values.astype(np.uint16) * 257))
    assert np.array_equal(decode(deep, 16), decode(plain, 16))


def test_a_model_that_cannot_scale_an_image_says_so_and_one_of_format_1_predicts_as_it_did():
    with pytest.raises(DecodeError, match="has seen no image of over 8 bits"):
        decode(CAMERAS["thermal"], 8)
    with pytest.raises(DecodeError, match="far from the range 0 to 1023"):
        decode(CAMERAS["thermal"], 8, [0, 1023])
    assert set(decode(CAMERAS["thermal"], 8, None).flat) == {113, 114}


def test_an_earlier_range_stays_while_it_fits():
    assert choose_range([(105, 990)], [], [100, 1000]) == [100, 1000]
    assert choose_range([(105, 1990)], [], [100, 1000])[1] > 1990


def test_a_run_learns_classes_that_differ_only_in_brightness_from_cameras_of_different_depth(home):
    def write(folder, gain, seeds):
        for level, name in enumerate(CLASSES):
            for seed in seeds:
                Path(folder, name).mkdir(parents=True, exist_ok=True)
                noise = np.random.default_rng([level, seed]).random((24, 24))
                Path(folder, name, f"{seed}.png").write_bytes(png(gain * (300 + 100 * level + 30 * noise)))

    write("source", 64, range(8)), write("unlabeled", 1, range(10, 18)), write("new", 1, range(20, 24))
    call_json("run", "--source=source", "--unlabeled=unlabeled", *options(QUICK))
    found = rows(call("predict", "pacflow", "new"))
    assert [row["label"] for row in found] == [Path(row["path"]).parent.name for row in found]
    served = ChampionModel("pacflow").loaded.model.predict({"image": [Path(row["path"]).read_bytes() for row in found]})
    assert list(served["label"]) == [row["label"] for row in found]
