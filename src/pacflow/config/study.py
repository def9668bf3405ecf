"""A study: a grid over settings and seeds, and how to lay its results out."""

from itertools import product
from typing import Any, NamedTuple, Self

from pydantic import Field, model_validator

from pacflow.config.request import SettingsDict, flatten, nest, overlay, parse_section, validate
from pacflow.config.section import Section
from pacflow.config.settings import NAME

MOST_CELLS = 5000


class Cell(NamedTuple):
    labels: dict[str, str]  # by axis
    seed: int
    request: SettingsDict


class Study(Section):
    name: str = Field(pattern=NAME)
    title: str = ""
    settings: SettingsDict = {}
    # An axis is a setting with its values, or any name with labelled groups of settings.
    grid: dict[str, list[str] | dict[str, SettingsDict | None]] = Field(min_length=1)
    seeds: list[int] = Field([0], min_length=1)
    columns: list[str] = []  # the axes that run across the table
    metrics: list[str] = Field(["adapted_accuracy"], min_length=1)
    paper: dict[str, list[float | None]] = {}  # published figures, by a row's labels, with commas between
    parallelism: int = Field(1, ge=1)
    overrides: SettingsDict = {}  # from the command line; they outrank the grid
    only: dict[str, list[str]] = {}

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        for axis in [*self.columns, *self.only]:
            if axis not in self.grid:
                raise ValueError(f"{axis} is not an axis of the grid, which has {', '.join(self.grid)}")
        count = len(self.seeds)
        for axis, values in self.grid.items():
            count *= len(self.only.get(axis, values))
            if not values or len(set(values)) < len(values):
                raise ValueError(f"the axis {axis} needs values, each of them once")
            if unknown := set(self.only.get(axis, [])) - set(values):
                raise ValueError(f"the axis {axis} has no {min(unknown)}, but only {', '.join(values)}")
        if count > MOST_CELLS:
            raise ValueError(f"the grid has {count:,} runs, and the limit is {MOST_CELLS:,}")
        rows = {", ".join(labels) for labels in self.combinations(self.rows, everything=True)}
        width = len(self.combinations(self.columns, everything=True)) * len(self.metrics)
        for row, figures in self.paper.items():
            if row not in rows or len(figures) != width:
                raise ValueError(f"paper: {row!r} must be a row such as {min(rows)!r}, with {width} figures")
        return self

    @classmethod
    def parse(cls, tree: SettingsDict) -> Self:
        return parse_section(cls, tree)

    @property
    def rows(self) -> list[str]:
        return [axis for axis in self.grid if axis not in self.columns]

    def combinations(self, axes: list[str], everything: bool = False) -> list[tuple[str, ...]]:
        wanted = {} if everything else self.only
        values = ([label for label in self.grid[axis] if label in wanted.get(axis, [label])] for axis in axes)
        return list(product(*values))

    def published(self, row: tuple[str, ...], column: tuple[str, ...], metric: str) -> float | None:
        places = list(product(self.combinations(self.columns, everything=True), self.metrics))
        figures = self.paper.get(", ".join(row))
        return figures[places.index((column, metric))] if figures else None

    def cells(self) -> list[Cell]:
        """Each is checked, so that a mistake in the last does not wait for the first to train."""
        cells = []
        for seed, values in product(self.seeds, self.combinations(list(self.grid))):
            labels = dict(zip(self.grid, values, strict=True))
            layers = [self.settings, *(self._settings(*pair) for pair in labels.items()), self.overrides]
            request = overlay({"seed": seed}, *(nest(dict(flatten(layer))) for layer in layers), {"name": self.name})
            validate(request)
            cells.append(Cell(labels, seed, request))
        return cells

    def _settings(self, axis: str, label: str) -> dict[str, Any]:
        values = self.grid[axis]
        return (values[label] or {}) if isinstance(values, dict) else {axis: label}
