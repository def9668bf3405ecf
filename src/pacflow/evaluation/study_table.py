"""A study's results as a table, in three formats, and as a plot."""

from dataclasses import dataclass
from statistics import fmean, stdev
from typing import NamedTuple

import numpy as np

from pacflow.config.request import as_assignments
from pacflow.config.study import Study
from pacflow.data.tables import as_csv
from pacflow.evaluation.figures import Figure, as_png, data_uri
from pacflow.evaluation.pages import template


class Result(NamedTuple):
    labels: dict[str, str]
    seed: int
    metrics: dict[str, float]
    error: str  # empty if it finished


@dataclass
class Figures:
    """One place in the table."""

    values: list[float]
    failed: int
    paper: float | None
    digits: int

    @property
    def mean(self) -> float:
        return fmean(self.values) if self.values else np.nan

    @property
    def spread(self) -> float:
        return stdev(self.values) if len(self.values) > 1 else np.nan

    def __str__(self) -> str:
        parts = [f"{self.mean:.{self.digits}f}" if self.values else "—" if self.failed else "not measured"]
        if len(self.values) > 1:
            parts.append(f"± {self.spread:.{self.digits}f}")
        if self.failed:
            parts.append(f"({self.failed} failed)")
        return " ".join(parts if self.paper is None else [*parts, f"[{self.paper}]"])


class StudyTable:
    def __init__(self, study: Study, results: list[Result]) -> None:
        self.study, self.results = study, results
        self.columns = [(column, metric) for column in study.combinations(study.columns) for metric in study.metrics]
        self.headings = [
            ", ".join(column if column and len(study.metrics) == 1 else [*column, metric])
            for column, metric in self.columns
        ]
        self.rows = {
            row: [self._figures(row, *place) for place in self.columns] for row in study.combinations(study.rows)
        }

    def _figures(self, row: tuple[str, ...], column: tuple[str, ...], metric: str) -> Figures:
        labels = dict(zip([*self.study.rows, *self.study.columns], row + column, strict=True))
        own = [result for result in self.results if result.labels == labels]
        scale, digits = (100, 1) if metric.endswith(("accuracy", "gain")) else (1, 3)
        values = [scale * result.metrics[metric] for result in own if metric in result.metrics]
        failed = sum(bool(result.error) for result in own)
        return Figures(values, failed, self.study.published(row, column, metric), digits)

    @property
    def caption(self) -> str:
        study = self.study
        text = f"{', '.join(study.metrics)}"
        text += f" by {' and '.join(study.columns)}" if study.columns else ""
        text += f": mean ± standard deviation over {len(study.seeds)} seeds." if len(study.seeds) > 1 else ", one seed."
        text += " The paper's figure is in brackets." if study.paper else ""
        return text + (f" Run with {' '.join(as_assignments(study.overrides))}." if study.overrides else "")

    def files(self) -> dict[str, bytes]:
        plot = self.plot()
        page = template("study").render(table=self, plot=data_uri(plot, "png"))
        texts = {"table.md": self.markdown().encode(), "table.html": page.encode()}
        return texts | {"table.csv": self.csv(), "plot.png": plot}

    def markdown(self) -> str:
        heading = [*self.study.rows, *self.headings]
        lines = [heading, ["---"] * len(heading), *([*row, *map(str, found)] for row, found in self.rows.items())]
        escapes = str.maketrans({"|": "\\|", "<": "\\<", "\n": " "})
        table = "\n".join(f"| {' | '.join(cell.translate(escapes) for cell in line)} |" for line in lines)
        return f"{table}\n\n{self.caption.translate(escapes)}\n"

    def csv(self) -> bytes:
        lines: list[list[object]] = [
            [*self.study.rows, *self.study.columns, "metric", "mean", "spread", "seeds", "failed", "paper"]
        ]
        for row, figures in self.rows.items():
            for (column, metric), found in zip(self.columns, figures, strict=True):
                numbers = ["" if np.isnan(value) else round(value, 4) for value in (found.mean, found.spread)]
                lines.append([*row, *column, metric, *numbers, len(found.values), found.failed, found.paper])
        return as_csv(lines)

    def plot(self) -> bytes:
        """Curves over columns that are numbers, and otherwise a line of dots for each row. Crosses are the paper's."""
        table = np.array([[(f.mean, f.spread, f.paper) for f in found] for found in self.rows.values()], dtype=float)
        names = [", ".join(row) for row in self.rows]
        is_curve = len(self.headings) > 1 and all(heading.replace(".", "", 1).isdecimal() for heading in self.headings)
        figure = Figure((7, 4 if is_curve else 1.5 + 0.3 * len(names)), layout="constrained")
        axes, measure = figure.subplots(), ", ".join(self.study.metrics)
        if is_curve:
            across = [float(heading) for heading in self.headings]
            for name, (mean, spread, paper) in zip(names, table.transpose(0, 2, 1), strict=True):
                line = axes.errorbar(across, mean, np.nan_to_num(spread), fmt="o-", capsize=2, label=name or measure)
                axes.plot(across, paper, "x", color=line[0].get_color())
            axes.set(xlabel=self.study.columns[0], ylabel=measure)
        else:
            for number, (mean, spread, paper) in enumerate(table.transpose(1, 2, 0)):
                down = np.arange(len(names)) + 0.6 * ((number + 0.5) / len(self.headings) - 0.5)
                dots = axes.errorbar(mean, down, xerr=np.nan_to_num(spread), fmt="o", label=self.headings[number])
                axes.plot(paper, down, "x", color=dots[0].get_color())
            axes.set(yticks=range(len(names)), yticklabels=names, ylim=(len(names) - 0.5, -0.5), xlabel=measure)
        axes.set_title(self.study.title or self.study.name, wrap=True)
        figure.legend(loc="outside right upper")
        return as_png(figure)
