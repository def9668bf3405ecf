"""The compare command."""

import shlex
from dataclasses import astuple, fields

from rich.console import Console
from rich.table import Table

from pacflow.api.prediction import write_output
from pacflow.data.label_files import as_csv
from pacflow.registry.history import Row, comparison_path, history
from pacflow.tracking.connection import is_embedded, shown_uri

HEADINGS = ("Data", "Method", "Backbone", "Accuracy (95% interval)", "Gain", "Bhattacharyya", "Time")


def cells(row: Row) -> list[str]:
    accuracy = "not measured"
    if row.accuracy is not None:
        accuracy = f"{row.accuracy:.1%} ({row.accuracy_low:.1%} to {row.accuracy_high:.1%})"
    return [
        *(row.snapshot, row.method, row.backbone, accuracy),
        "" if row.gain is None else f"{100 * row.gain:+.1f}",
        "" if row.bhattacharyya is None else f"{row.bhattacharyya:.3f}",
        "" if row.seconds is None else f"{row.seconds:,.0f} s",
    ]


def compare_versions(name: str, count: int, csv_file: str | None, picture: str | None) -> None:
    rows = history(name, count)
    if picture:
        write_output(picture, _picture(name, rows))
    if csv_file:
        write_output(csv_file, as_csv([[field.name for field in fields(Row)], *map(astuple, rows)]))
    if "-" in (csv_file, picture):
        return
    table = Table("Version", *HEADINGS, "Gate", box=None, pad_edge=False)
    for row in rows:
        table.add_row(f"{row.version} {row.alias}", *cells(row), row.decision)
    Console(markup=False, emoji=False, highlight=False, width=200).print(table)
    if measured_on := sorted({row.accuracy_on.replace("_", " ") for row in rows if row.accuracy is not None}):
        print(f"\nAccuracy is on each version's {' or '.join(measured_on)} images. Gain is in points over S+T.")
    if is_embedded():
        print(f"\nAfter 'mlflow ui --backend-store-uri {shlex.quote(shown_uri())}':")
    print(f"{'http://127.0.0.1:5000' if is_embedded() else shown_uri().rstrip('/')}{comparison_path(rows)}")


def _picture(name: str, rows: list[Row]) -> bytes:
    import numpy as np

    from pacflow.evaluation.figures import Figure, PercentFormatter, as_png

    figure = Figure((11, 1.2 + 0.5 * len(rows)), layout="constrained")
    panels = figure.subplots(1, 4, sharey=True, width_ratios=[3, 2, 2, 2])
    colours = ["#1f6feb" if "champion" in row.alias else "#8a8f98" for row in rows]
    values = np.array([astuple(row)[6:12] for row in rows], dtype=float).T
    accuracy, low, high, gain, separation, seconds = values
    panels[0].hlines(range(len(rows)), low, high, colours)
    panels[0].scatter(accuracy, range(len(rows)), c=colours)
    panels[0].xaxis.set_major_formatter(PercentFormatter(1))
    for panel, bars in zip(panels[1:], (100 * gain, separation, seconds), strict=True):
        panel.barh(range(len(rows)), bars, 0.5, color=colours)
    titles = "Accuracy (95% interval)", "Gain over the baseline, points", "Bhattacharyya distance", "Seconds"
    for panel, title, shown in zip(panels, titles, (accuracy, gain, separation, seconds), strict=True):
        panel.set_title(f"{title}: not measured" if np.isnan(shown).all() else title, fontsize=9)
    names = [f"{row.version} {row.alias}\n{row.method}, {row.backbone}, data {row.snapshot}" for row in rows]
    panels[0].set(yticks=range(len(rows)), yticklabels=names, ylim=(len(rows) - 0.5, -0.5))
    figure.suptitle(name)
    return as_png(figure)
