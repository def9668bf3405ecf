"""MLflow's database holds whole paths, which are rewritten here once the home has been moved or copied."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from pacflow.store.home import home, note_move

_URIS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}


def follow_the_home(database: Path) -> None:
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        found = connection.execute(
            "SELECT DISTINCT artifact_location FROM experiments WHERE artifact_location LIKE 'file:%/mlflow'"
        )
        for earlier in [Path(url2pathname(urlsplit(location).path)).parent for (location,) in found]:
            if os.path.realpath(earlier) != os.path.realpath(home()):
                note_move(str(earlier))
                for table, column in _URIS.items():
                    _replace_start(connection, table, column, earlier.as_uri(), home().as_uri())
                _replace_start(connection, "tags", "value", str(earlier), str(home()), "key = 'pacflow.folder'")


def _replace_start(
    connection: sqlite3.Connection, table: str, column: str, old: str, new: str, rows: str = "1"
) -> None:
    connection.execute(
        f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
        f"WHERE substr({column}, 1, length(:old)) = :old AND {rows}",
        {"old": f"{old}/", "new": f"{new}/"},
    )
