"""Inputs as people have them. Each form holds the same six images, and must give the same labels."""

import json
import os
import shutil
import unicodedata
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from in_process import call, call_json
from samples import CLASSES, TINY, encoded, options, save, shape
from trained import write_table

from pacflow.errors import UserError
from pacflow.store.home import open_path

SIX = list(enumerate(CLASSES * 2))
EACH_TWICE = dict.fromkeys(CLASSES, 2)


def images(template):
    return [(str(save(shape(name, n), Path(template.format(name=name, n=n)))), name) for n, name in SIX]


def table(name, header, records):
    return write_table(Path(name), [*([header] if header else []), *records])


def text(name, content, encoding="utf-8"):
    Path(name).write_text(content, encoding)
    return name


def parquet(name, records, **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    about = json.dumps({"info": {"features": {"label": {"names": CLASSES, "_type": "ClassLabel"}}}})
    pq.write_table(pa.Table.from_pylist(records, metadata={"huggingface": about}), name, **options)
    return name


@pytest.fixture
def check(home, task):
    def run(*sources, more=()):
        given = [f"--source={source}" for source in sources]
        return call_json("check", *given, f"--unlabeled={task}/unlabeled", *options(TINY), *more)

    return run


def other_columns():
    return table("t.csv", ("img", "diagnosis"), images("i/{n}.png"))


def columns_in_another_order_with_an_index():
    return table(
        "t.csv", ("", "finding", "picture"), [(n, name, path) for n, (path, name) in enumerate(images("{n}.png"))]
    )


def no_header():
    return table("t.csv", None, images("i/{n}.png"))


def no_header_under_a_title():
    return table("t.csv", ("Checked in May", ""), images("i/{n}.png"))


def ids_beside_their_folder_and_another():
    images("train/{n:03}.png"), images("test/{n:03}.png")
    return table("train.csv", ("id", "label"), SIX)


def ids_with_no_header():
    images("pictures/a{n}.jpg")
    return table("t.csv", None, [(f"a{n}", name) for n, name in SIX])


def table_in_a_folder_of_its_own():
    images("images/{n}.png")
    return table("annotations/t.csv", ("file", "class"), [(f"{n}.png", name) for n, name in SIX])


def paths_of_another_machine():
    images("all/{name}/{n}.png")
    return table("t.csv", ("path", "label"), [(rf"C:\data\{name}\{n}.png", name) for n, name in SIX])


def one_hot():
    return table(
        "t.csv", ("image", *CLASSES), [(p, *(float(name == k) for k in CLASSES)) for p, name in images("{n}.png")]
    )


def unicode_text():
    return text(
        "t.txt", "path\tlabel\r\n" + "".join(f"{path}\t{name}\r\n" for path, name in images("{n}.png")), "utf-16"
    )


def decomposed_names():
    found = images(unicodedata.normalize("NFD", "Öl/é{n}.png"))
    return table("t.csv", ("path", "label"), [(unicodedata.normalize("NFC", path), name) for path, name in found])


def flat_folder_with_its_table():
    table(
        "set/labels.csv", ("filename", "label"), [(Path(path).name, name) for path, name in images("set/img/{n}.png")]
    )
    return "set"


def zip_of_class_folders():
    images("set/{name}/{n}.png"), images("set/__MACOSX/{name}/{n}.png")
    return shutil.make_archive("set", "zip", ".", "set")


def zip_with_a_table():
    return shutil.make_archive("set", "zip", flat_folder_with_its_table())


def parquet_with_paths():
    return parquet("t.parquet", [{"path": path, "label": CLASSES.index(name)} for path, name in images("i/{n}.png")])


def hugging_face_parquet():
    records = [{"image": {"bytes": encoded(shape(name, n)), "path": None}, "label": n % 3} for n, name in SIX]
    parquet("set/data/train-00000-of-00001.parquet", records, row_group_size=4)
    parquet("set/data/test-00000-of-00001.parquet", records[:2])
    return "set"


def hugging_face_folder():
    found = images("set/train/batch{n}/{n}.png")
    lines = [json.dumps({"file_name": path.removeprefix("set/train/"), "label": name}) for path, name in found]
    text("set/train/metadata.jsonl", "\n".join(lines))
    return "set"


def label_studio_json():
    images("up/{n}.png")
    results = [[{"type": "choices", "value": {"choices": [name]}}] for _, name in SIX]
    tasks = [
        {"id": n, "data": {"image": f"/data/upload/3/0a1b2c3d-{n}.png"}, "annotations": [{"result": result}]}
        for n, result in enumerate(results)
    ]
    return text("export.json", json.dumps(tasks))


def label_studio_csv():
    records = [
        (1, 1, name, n, f"/data/local-files/?d={path.replace(' ', '%20')}")
        for n, (path, name) in enumerate(images("my set/{n}.png"))
    ]
    return table("export.csv", ("annotation_id", "annotator", "choice", "id", "image"), records)


def cvat():
    tags = [
        f'<image id="1" name="{Path(path).name}"><tag label="{name}"/></image>'
        for path, name in images("set/images/{n}.png")
    ]
    text("set/annotations.xml", f"<annotations><version>1.1</version>{''.join(tags)}</annotations>")
    return "set"


def roboflow():
    for split, part in ("train", slice(4)), ("valid", slice(4, 6)), ("test", slice(2)):
        marks = [
            (Path(p).name, *(f" {int(name == k)}" for k in CLASSES)) for p, name in images(f"set/{split}/{{n}}.png")
        ]
        table(f"set/{split}/_classes.csv", ("filename", *(f" {name}" for name in CLASSES)), marks[part])
    return "set"


def ultralytics():
    for n, name in SIX:
        save(shape(name, n), Path("set", "train" if n < 4 else "val", name, f"{n}.png"))
    images("set/test/{name}/{n}.png")
    return "set"


def published_list():
    found = images("amazon/{name}/a {n}.png")
    Path("lists").mkdir()
    return text("lists/t.txt", "".join(f"{path} {CLASSES.index(name)}\n" for path, name in found))


FORMS = [
    *(other_columns, columns_in_another_order_with_an_index, no_header, no_header_under_a_title, one_hot),
    *(ids_beside_their_folder_and_another, ids_with_no_header, table_in_a_folder_of_its_own, paths_of_another_machine),
    *(unicode_text, decomposed_names, flat_folder_with_its_table, zip_of_class_folders, zip_with_a_table),
    *(parquet_with_paths, hugging_face_parquet, hugging_face_folder, label_studio_json, label_studio_csv, cvat),
    *(roboflow, ultralytics, published_list),
]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_images_and_labels(check, form):
    found = check(form())
    assert (found["counts"]["source"], found["unreadable"]) == (EACH_TWICE, {})
    if form is not ids_with_no_header:  # whose JPEGs differ a little
        read = [(open_path(uri).read(), label) for uri, label in found["samples"]["source"]]
        assert set(read) == {(encoded(shape(name, n)), name) for n, name in SIX}


def test_inputs_may_be_repeated_and_their_classes_mapped(check):
    images("spring/{name}/{n}.png")
    for n, name in enumerate(["Wedge", "pyramid", "blurred"]):
        save(shape("triangle", 10 + n), Path("autumn", name, "1.png"))
    renames = ["--class-map=wedge=triangle", "--class-map=pyramid=triangle", "--class-map=blurred="]
    assert check("spring", "autumn", more=renames)["counts"]["source"] == EACH_TWICE | {"triangle": 4}
    Path("run.yaml").write_text(
        "data:\n  source: [spring, autumn]\n  class_map: {wedge: triangle, pyramid: , blurred: }"
    )
    assert check(more=["run.yaml"])["counts"]["source"] == EACH_TWICE | {"triangle": 3}


def test_numbers_in_a_table_are_the_classes_however_they_are_written(check):
    grades = [(path, CLASSES.index(name)) for path, name in images("{name}/{n}.png")]
    few = table("few.csv", ("path", "label"), [(path, f"{grade}.0") for path, grade in grades[:2]])
    found = check(table("grades.csv", ("path", "label"), grades), more=[f"--labeled={few}"])
    assert (found["classes"], found["counts"]["labeled"]) == (["0", "1", "2"], {"0": 1, "1": 1})


def test_a_number_that_was_edited_in_a_list_counts(check):
    source = published_list()
    few = text("few.txt", "amazon/letter_ell/a 0.png 2\namazon/letter_tee/a 1.png 1\n")
    assert check(source, more=[f"--labeled={few}"])["counts"]["labeled"] == {"triangle": 1, "letter_tee": 1}


def test_a_class_may_be_called_train(check):
    for n, name in enumerate(["train", "valid", "truck"]):
        save(shape("triangle", n), Path("set", name, "1.png"))
    assert check("set")["classes"] == ["train", "truck", "valid"]


def test_an_ambiguous_table_is_refused_until_its_columns_are_named(check):
    table(
        "t.csv",
        ("photo", "mask", "shape", "site"),
        [(path, "m.png", name, "north") for path, name in images("{n}.png")],
    )
    with pytest.raises(UserError, match=r"which column names the images.*data\.path_column"):
        check("t.csv")
    with pytest.raises(UserError, match=r"which column holds the labels.*data\.label_column"):
        check("t.csv", more=["--set=data.path_column=photo"])
    with pytest.raises(UserError, match="no column 'shap'"):
        check("t.csv", more=["--set=data.path_column=photo", "--set=data.label_column=shap"])
    assert (
        check("t.csv", more=["--set=data.path_column=photo", "--set=data.label_column=Shape"])["counts"]["source"]
        == EACH_TWICE
    )


def test_a_stray_table_does_not_hide_a_lone_class_folder(check):
    images("set/{name}/{n}.png")
    save(shape("triangle", 9), Path("few/triangle/1.png"))
    text("few/about.json", '{"camera": 2}')
    assert check("set", more=["--labeled=few"])["counts"]["labeled"] == {"triangle": 1}


def test_an_id_that_two_files_have_is_refused(check):
    images("monday/{n}.png"), images("tuesday/{n}.png")
    with pytest.raises(UserError, match=r"may be .*monday/0\.png or .*tuesday/0\.png"):
        check(table("t.csv", ("id", "label"), SIX))


def test_a_dangling_link_is_refused_and_a_pipe_is_unreadable(check):
    images("set/{name}/{n}.png")
    os.mkfifo("set/triangle/pipe.png")
    assert list(check("set")["unreadable"].values()) == ["it is a pipe or a device, not a file"]
    Path("set/circle").symlink_to("/nowhere/circle")
    with pytest.raises(UserError, match="circle leads nowhere"):
        check("set")


def test_a_run_trains_from_an_archive_and_predicts_one(home, task):
    archive = shutil.make_archive("task", "zip", task)
    call("run", f"--source={archive}/source", f"--unlabeled={archive}/unlabeled", *options(TINY | {"train.steps": 2}))
    assert call("predict", "pacflow", hugging_face_parquet()).count(".parquet/") == 8
