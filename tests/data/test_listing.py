from pathlib import Path

import pytest

from pacflow.data.columns import Columns
from pacflow.data.label_files import read_label_file
from pacflow.data.listing import list_images
from pacflow.data.tables import as_csv
from pacflow.errors import UserError
from pacflow.store.files import Files


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(b"x")


def labels(location):
    return {
        Path(file.uri).name: file.label for file in list_images(Files(), str(location), "--source", "source").images
    }


def test_class_folders_with_a_wrapper_subfolders_and_litter(tmp_path):
    touch(tmp_path, "images/cat/a.JPG", "images/cat/2024/b.png", "images/dog/c.jpeg", "README.txt", ".DS_Store")
    touch(tmp_path, "__MACOSX/cat/d.jpg", "images/cat/._a.JPG", "images/.ipynb_checkpoints/e.png", "images/Thumbs.db")
    assert labels(tmp_path) == {"a.JPG": "cat", "b.png": "cat", "c.jpeg": "dog"}


def test_flat_folders_have_no_labels_and_one_class_folder_has_one(tmp_path):
    touch(tmp_path, "flat/a.jpg", "one/cat/b.jpg")
    assert labels(tmp_path / "flat") == {"a.jpg": None}
    assert labels(tmp_path / "one") == {"b.jpg": "cat"}


def test_links_are_followed_but_not_in_circles(tmp_path):
    touch(tmp_path, "data/cat/a.jpg", "elsewhere/b.jpg")
    (tmp_path / "data/dog").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "data/cat/again").symlink_to(tmp_path / "data")
    assert labels(tmp_path / "data") == {"a.jpg": "cat", "b.jpg": "dog"}


@pytest.mark.parametrize(
    "text",
    [
        "path,label\nx/a b.jpg,NA\nx/c.jpg,001\n",
        "\ufeffLabels for May;\r\n;\r\nLabel;Path\r\nNA;x\\a b.jpg\r\n;\r\n001;x\\c.jpg\r\n",
        'id\tfile name\tclass\n1\t"x/a b.jpg"\tNA\n2\tx/c.jpg\t001\n',
    ],
)
def test_tables_as_spreadsheets_save_them(text):
    rows = read_label_file(text.encode(), "labels.csv", Columns()).rows
    assert [(row.path, row.label) for row in rows] == [("x/a b.jpg", "NA"), ("x/c.jpg", "001")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("l.csv", b"a,b,c\n1,2,3\n4,5,6\n", "unclear which column names the images"),
        ("l.csv", b"path,label\na.jpg,cat,dog\n", "line 2: more cells"),
        ("l.csv", b'path,label\na.jpg,"cat\nb.jpg,dog\n', "quotation marks"),
        ("l.csv", "path,label\na.jpg,café".encode("cp1252"), "not UTF-8"),
        ("l.txt", b"a.jpg 0\nhello\n", "line 2: expected"),
    ],
)
def test_bad_label_files_name_the_cause(name, content, message):
    with pytest.raises(UserError, match=f"{name}.*{message}"):
        read_label_file(content, name, Columns())


def test_formulas_are_written_as_text_and_read_back():
    assert as_csv([("=1+1", "-1", "cat", -0.5)]) == b"'=1+1,-1,cat,-0.5\r\n"
    assert read_label_file(as_csv([("path", "label"), ("a.jpg", "=1+1")]), "l.csv", Columns()).rows[0].label == "=1+1"


def test_missing_and_empty_places(tmp_path):
    with pytest.raises(UserError, match="nowhere does not exist"):
        labels(tmp_path / "nowhere")
    with pytest.raises(UserError, match="no images"):
        labels(tmp_path)
