import struct
import zlib

import numpy as np
import pytest
from PIL import Image
from samples import encoded, shape

from pacflow.standalone.decode import DecodeError, decode

CLEAN = shape("letter_ell", 0, target=True).resize((64, 48))


def gap(content, reference=CLEAN):
    return np.abs(decode(content, 32).astype(int) - decode(encoded(reference), 32)).mean()


@pytest.mark.parametrize("kind", ["JPEG", "WEBP", "BMP", "GIF", "TIFF", "HEIF"])
def test_formats_decode_alike(kind):
    assert gap(encoded(CLEAN, kind, **({} if kind == "TIFF" else {"quality": 95}))) < 3


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "HEIF"])
def test_exif_rotation_is_undone(kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    assert gap(encoded(CLEAN.rotate(90, expand=True), kind, exif=exif.tobytes())) < 4


def test_cmyk_and_sixteen_bits():
    assert gap(encoded(CLEAN.convert("CMYK"), "JPEG", quality=95)) < 3
    grey = CLEAN.convert("L")
    assert gap(encoded(Image.fromarray(np.asarray(grey).astype(np.uint16) * 257)), grey) == 0


def test_a_black_drawing_on_a_clear_ground_stays_visible():
    ink = shape("triangle", 0).convert("L").point(lambda value: 255 * (value > 127))
    drawing = Image.new("RGBA", ink.size)
    drawing.putalpha(ink)
    assert gap(encoded(drawing), ink.point(lambda value: 255 - value)) == 0


def _claims_to_be_huge():
    content = bytearray(encoded(CLEAN))
    content[16:24] = struct.pack(">II", 17_000, 17_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    return bytes(content)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"<html>", "not an image"),
        (encoded(CLEAN, "JPEG")[:-200], "truncated"),
        (_claims_to_be_huge(), "over the limit"),
    ],
    ids=["empty", "text", "truncated", "huge"],
)
def test_bad_files_name_their_cause(content, cause):
    with pytest.raises(DecodeError, match=cause):
        decode(content, 32)
