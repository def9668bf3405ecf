"""Where things are kept, as the environment says."""

import os
from functools import cache
from pathlib import Path

from pacflow.store.files import absolute
from pacflow.store.path import StorePath
from pacflow.store.s3 import S3Files


def home() -> Path:
    return Path(absolute(os.environ.get("PACFLOW_HOME") or "pacflow-home"))


def open_path(uri: str) -> StorePath:
    return StorePath(_files(home()), absolute(uri))


def open_store() -> StorePath:
    return open_path(os.environ.get("PACFLOW_STORE") or str(home() / "store"))


@cache
def _files(home: Path) -> S3Files:
    return S3Files(downloads=home / "downloads")
