"""Labels as other tools export them: Parquet, JSON lines, Label Studio's JSON and CVAT's XML."""

import io
import json
from collections.abc import Iterable
from typing import Any
from xml.etree import ElementTree

from pacflow.config.text import as_text
from pacflow.data.tables import Record, Table
from pacflow.errors import UserError
from pacflow.store.archives import embedded_image, image_column
from pacflow.store.files import Files

SUFFIXES = (".parquet", ".json", ".jsonl", ".ndjson", ".xml")


def read_export(files: Files, uri: str) -> Table:
    suffix = uri.rpartition(".")[2].lower()
    try:
        if suffix == "parquet":
            return _table(_parquet(files, uri), uri)
        if suffix == "xml":
            return _table(_cvat(files.read(uri)), uri)
        text = as_text(files.read(uri), uri)
        items = (
            json.loads(text) if suffix == "json" else [json.loads(line) for line in text.split("\n") if line.strip()]
        )
        if not isinstance(items, list):
            raise TypeError("it is not a list of images")
        return _table(_ultralytics(items) if items and "class_names" in items[0] else map(_label_studio, items), uri)
    except (ValueError, TypeError, LookupError, AttributeError, ElementTree.ParseError) as error:
        raise UserError(f"{uri} cannot be read as labels ({error}). Export a CSV with path and label.") from None


def _table(items: Iterable[dict[str, Any]], uri: str) -> Table:
    items = list(items)
    columns = list(dict.fromkeys(key for item in items for key in item))

    def cell(item: dict[str, Any], key: str) -> str:
        value = item.get(key)
        values = value.get("choices", []) if isinstance(value, dict) else value if isinstance(value, list) else [value]
        texts = sorted({str(each).strip() for each in values if each is not None and each == each})  # NaN is a gap
        if len(texts) > 1 and key in ("label", "labels", "choice"):
            image = next(iter(item.values()))
            raise UserError(f"{uri}: {image} is both {texts[0]} and {texts[1]}. Give each image one class.")
        return ", ".join(texts)

    return Table(columns, [Record(row, [cell(item, key) for key in columns]) for row, item in enumerate(items, 1)])


def _parquet(files: Files, uri: str) -> list[dict[str, Any]]:
    import pyarrow.parquet as pq

    path = io.BytesIO(files.read(uri)) if ".zip/" in uri.lower() else files.fetch(uri)
    with pq.ParquetFile(path, pre_buffer=False) as file:
        images, schema = image_column(file), file.schema_arrow
        leaves = [file.schema.column(number).path for number in range(len(file.schema))]
        items = file.read([leaf for leaf in leaves if leaf != images], use_threads=False).flatten().to_pylist()
        first = next(file.iter_batches(1, columns=[images], use_threads=False)).to_pylist() if images and items else []
    about = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
    for key, names in ((key, kind["names"]) for key, kind in about.items() if "names" in kind):
        for item in items:
            item[key] = None if item[key] is None or item[key] < 0 else names[item[key]]
    original = f"{(images or '').partition('.')[0]}.path"
    if any(value not in (None, {"bytes": None}) for item in first for value in item.values()):
        name = uri.rpartition("/")[2]
        return [
            {key: value for key, value in item.items() if key != original} | {"path": f"{name}/{embedded_image(row)}"}
            for row, item in enumerate(items)
        ]
    return items


def _label_studio(task: dict[str, Any]) -> dict[str, Any]:
    """Its short form, and anyone else's JSON, is a row already."""
    if not isinstance(task.get("data"), dict):
        return task
    done = [each for each in task.get("annotations", []) if not each.get("was_cancelled")]
    choices = [choice for each in done for result in each["result"] for choice in result["value"].get("choices", [])]
    return task["data"] | {"label": choices}


def _ultralytics(lines: list[dict[str, Any]]) -> Iterable[dict[str, Any]]:
    names = lines[0]["class_names"]
    for line in lines[1:]:
        numbers = (line.get("annotations") or {}).get("classification", [])
        yield {"path": line["file"], "label": [names[str(number)] for number in numbers]}


def _cvat(content: bytes) -> list[dict[str, Any]]:
    images = ElementTree.fromstring(content).iter("image")
    return [{"path": image.get("name"), "label": [tag.get("label") for tag in image.iter("tag")]} for image in images]
