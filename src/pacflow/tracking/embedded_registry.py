"""The embedded MLflow's registry, read from its SQLite file.

Importing MLflow takes ten times as long as anything that `list`, `compare` or `promote` does. These are the few calls
of its client that they need, with the same names and results. What is missing is None.
"""

import sqlite3
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace as Record

from pacflow.errors import RunError

_VERSIONS = (
    "SELECT version, source, storage_location, run_id, creation_time FROM model_versions "
    "WHERE name = ? AND current_stage != 'Deleted_Internal'"
)


class EmbeddedRegistry:
    def __init__(self, database: Path) -> None:
        self._database = database

    def get_registered_model(self, name: str) -> Record | None:
        if not self._rows("SELECT 1 FROM registered_models WHERE name = ?", name):
            return None
        tags = self._rows("SELECT key, value FROM registered_model_tags WHERE name = ?", name)
        aliases = self._rows("SELECT alias, version FROM registered_model_aliases WHERE name = ?", name)
        return Record(name=name, tags=dict(tags), aliases=dict(aliases))

    def models_tagged(self, key: str) -> list[Record]:
        names = self._rows("SELECT name FROM registered_model_tags WHERE key = ? AND value = 'true' ORDER BY name", key)
        return [model for (name,) in names if (model := self.get_registered_model(name))]

    def get_model_version(self, name: str, version: str) -> Record | None:
        return next(iter(self._versions(name, "AND version = ?", version)), None)

    def newest_versions(self, name: str, count: int) -> list[Record]:
        return self._versions(name, "ORDER BY version DESC LIMIT ?", count)

    def get_run(self, run_id: str) -> Record | None:
        for status, experiment in self._rows("SELECT status, experiment_id FROM runs WHERE run_uuid = ?", run_id):
            tags = self._rows("SELECT key, value FROM tags WHERE run_uuid = ?", run_id)
            metrics = self._rows("SELECT key, value FROM latest_metrics WHERE run_uuid = ? AND NOT is_nan", run_id)
            info = Record(status=status, experiment_id=str(experiment))
            return Record(info=info, data=Record(tags=dict(tags), metrics=dict(metrics)))
        return None

    def set_registered_model_tag(self, name: str, key: str, value: str) -> None:
        self._rows("REPLACE INTO registered_model_tags (name, key, value) VALUES (?, ?, ?)", name, key, value)

    def set_registered_model_alias(self, name: str, alias: str, version: str) -> None:
        self._rows(
            "REPLACE INTO registered_model_aliases (name, alias, version) VALUES (?, ?, ?)", name, alias, version
        )

    def delete_registered_model_alias(self, name: str, alias: str) -> None:
        self._rows("DELETE FROM registered_model_aliases WHERE name = ? AND alias = ?", name, alias)

    def set_model_version_tag(self, name: str, version: str, key: str, value: str) -> None:
        columns = "name, version, key, value"
        self._rows(f"REPLACE INTO model_version_tags ({columns}) VALUES (?, ?, ?, ?)", name, version, key, value)

    def update_model_version(self, name: str, version: str, description: str) -> None:
        changes = "description = ?, last_updated_time = 1000 * strftime('%s', 'now')"
        self._rows(f"UPDATE model_versions SET {changes} WHERE name = ? AND version = ?", description, name, version)

    def _versions(self, name: str, which: str, value: object) -> list[Record]:
        rows = self._rows(f"{_VERSIONS} {which}", name, value)
        numbers = [row[0] for row in rows] or [0]
        tags: dict[int, dict[str, str]] = {}
        query = "SELECT version, key, value FROM model_version_tags WHERE name = ? AND version BETWEEN ? AND ?"
        for number, key, text in self._rows(query, name, min(numbers), max(numbers)):
            tags.setdefault(number, {})[key] = text
        fields = "version", "source", "storage_location", "run_id", "creation_timestamp"
        return [Record(name=name, tags=tags.get(row[0], {}), **dict(zip(fields, row, strict=True))) for row in rows]

    def _rows(self, statement: str, *values: object) -> list[tuple]:
        try:
            with closing(sqlite3.connect(self._database, timeout=60)) as connection, connection:
                connection.execute("PRAGMA foreign_keys = ON")
                return connection.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise RunError(f"MLflow's database {self._database} failed: {error}.") from error
