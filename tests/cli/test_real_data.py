"""Data as people have it gives what clean data gives, or a message that names the cause."""

import os
import shutil
import struct
import subprocess
import sys
import unicodedata
import zlib
from pathlib import Path

import pytest
from in_process import call, call_json
from PIL import Image
from samples import CLASSES, inputs, options, prepared, save, shape

from pacflow.data.shards import Decoding, pixel_shards
from pacflow.errors import UserError

ODD = dict(zip(CLASSES, ("Équerre à_dessin", "NA", "三角"), strict=True))


def contents(store, values):
    """Each image's role, class and pixels."""
    snapshot = prepared(store, values)[0]
    pixels = pixel_shards(store, Decoding(18)).take([entry.image for entry in snapshot.entries])
    return sorted(
        (entry.role, entry.label or "", row.tobytes()) for entry, row in zip(snapshot.entries, pixels, strict=True)
    )


def test_a_messy_copy_of_a_task_is_the_same_task(store, task, tmp_path):
    root, table = tmp_path / "my photos", ["Labels, second try;;", "", "File Name;Notes;CLASS", ";;"]
    kinds = [("BMP", "BMP"), ("TIFF", "tif"), ("PNG", "JPG"), ("WEBP", "webp")]
    for number, path in enumerate(sorted(task.glob("source/*/*.png"))):
        kind, suffix = kinds[number % 4]
        target = root / "source/images" / ODD[path.parent.name] / f"day {number % 3}" / f"é {number}.{suffix}"
        target.parent.mkdir(parents=True, exist_ok=True)
        Image.open(path).save(target, kind, lossless=True)
        for junk in ".DS_Store", "Thumbs.db", f"._{target.name}", ".ipynb_checkpoints/a.png", "../../../__MACOSX/a.png":
            (target.parent / junk).parent.mkdir(exist_ok=True)
            (target.parent / junk).write_text("junk")
    for path in task.glob("labeled/*/*.png"):
        save(Image.open(path).convert("RGBA"), root / "some more" / f"{path.parent.name} {path.name}")
        spelled = unicodedata.normalize("NFD", ODD[path.parent.name]).lower().replace("_", " ")
        table.append(f"some more\\{path.parent.name} {path.name};seen;{spelled}")
    (root / "labels.csv").write_text("\r\n".join(table), "utf-8-sig")
    (root / "unlabeled").symlink_to(task / "unlabeled")
    (root / "source").chmod(0o555)
    clean = sorted((role, ODD.get(label, ""), pixels) for role, label, pixels in contents(store, inputs(task)))
    assert contents(store, inputs(root) | {"data.labeled": str(root / "labels.csv")}) == clean


def test_two_classes_one_of_them_with_one_image(home, task):
    shutil.copytree(task / "source/triangle", "source/001")
    save(shape("letter_tee", 0), Path("source/None/only.png"))
    save(shape("triangle", 0, True), Path("labeled/001/0.png"))
    values = {
        "model.backbone": "convnet",
        "model.frozen": True,
        "train.steps": 20,
        "data.unlabeled": task / "unlabeled",
    }
    call("run", "--source=source", "--labeled=labeled", *options(values))
    assert {line.split(",")[1] for line in call("predict", "pacflow", "source").splitlines()[1:]} == {"001", "None"}


def test_check_reports_everything_at_once(home, task):
    own = Path(shutil.copytree(task, "task"))
    (own / "unlabeled/empty.png").touch()
    shutil.copy(own / "labeled/triangle/0.png", own / "labeled/letter_tee/twin.png")
    found = call_json("check", *options(inputs(own)))
    assert (found["problems"], list(found["unreadable"].values())) == ([], ["the file is empty"])
    assert found["counts"]["labeled"] == {"letter_ell": 2, "letter_tee": 3, "triangle": 2}
    assert "One image has two labels" in call("check", *options(inputs(own)))

    (own / "labeled/triangle").rename(own / "labeled/trinagle")
    for path in list(own.glob("source/*/1*.png")):
        path.write_bytes(path.read_bytes()[:60])
    with pytest.raises(UserError) as refusal:
        call("check", *options(inputs(own)), "--test=nowhere", "--backbone=resnet35")
    for part in "nowhere does not exist", "misspelling", "9 of 36 images cannot be read", "Unknown backbone":
        assert part in str(refusal.value)
    assert not (home / "store/results").exists()


@pytest.mark.parametrize(
    ("name", "message"), [(b"caf\xe9/1.png", "is not UTF-8"), (b"a\tb/1.png", "control character")]
)
def test_names_that_cannot_be_stored_are_named(store, task, tmp_path, name, message):
    own = Path(shutil.copytree(task, tmp_path / "task"))
    save(shape("triangle", 50), own / "source" / os.fsdecode(name))
    with pytest.raises(UserError, match=message):
        prepared(store, inputs(own))


@pytest.mark.parametrize("side", [16_000, 60_000])
def test_an_image_past_the_limit_is_refused_within_a_memory_cap(tmp_path, side):
    def chunk(kind, content):
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    (tmp_path / "vast.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes(10**6))))
    program = (
        "import resource, sys; from pacflow.standalone.decode import decode;"
        "resource.setrlimit(resource.RLIMIT_DATA, (400 * 2**20,) * 2); decode(open(sys.argv[1], 'rb').read(), 224)"
    )
    errors = subprocess.run(
        [sys.executable, "-c", program, tmp_path / "vast.png"], capture_output=True, text=True
    ).stderr
    assert "over the limit of 250,000,000 pixels" in errors.splitlines()[-1]
    assert "Warning" not in errors
