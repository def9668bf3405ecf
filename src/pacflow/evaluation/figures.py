"""The report's charts, as data URIs."""

import base64
import io
import warnings
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

# Text stays text: the browser has fonts for every script, and a `$` in a class name is no formula.
matplotlib.rcParams |= {"svg.fonttype": "none", "text.parse_math": False, "font.size": 9}
matplotlib.rcParams |= {"axes.spines.top": False, "axes.spines.right": False, "legend.frameon": False}
_COLOURS = {"baseline": "#8a8f98", "adapted": "#1f6feb"}
_MOST_NAMED = 40
History = list[dict[str, float]]


def data_uri(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def as_png(figure: Figure) -> bytes:
    return _saved(figure, format="png", dpi=144)


def _render(figure: Figure) -> str:
    return data_uri(_saved(figure, format="svg", metadata={"Date": None}), "svg+xml")


def _saved(figure: Figure, **options: Any) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(buffer, **options)
    return buffer.getvalue()


def curves(lines: dict[str, tuple[History, str]], share: bool = False) -> str | None:
    """`lines` gives each label a history and the name of the value to draw from it."""
    figure = Figure((4.4, 2.7), layout="tight")
    axes = figure.subplots()
    for label, (history, name) in lines.items():
        if points := [(point["step"], point[name]) for point in history if name in point]:
            marker = "." if len(points) < 20 else None
            axes.plot(*zip(*points, strict=True), label=label, marker=marker, color=_COLOURS.get(label))
    if not axes.lines:
        return None
    axes.set(xlabel="step", xlim=(0, None), ylim=(0, 1.02 if share else None))
    if share:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    if len(axes.lines) > 1:
        axes.legend()
    return _render(figure)


def calibration(scores: dict[str, Any]) -> str:
    figure = Figure((4.4, 3.2), layout="tight")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], ":", color="#444", linewidth=1)
    for model, colour in _COLOURS.items():
        claimed, actual, images = np.array(scores[model]["calibration"]).T
        axes.plot(claimed, actual, color=colour, label=model)
        axes.scatter(claimed, actual, s=6 + 120 * images / images.sum(), color=colour)
    axes.set(xlabel="confidence", ylabel="right")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend()
    return _render(figure)


def confusion(counts: list[list[int]], classes: list[str]) -> str:
    matrix = np.array(counts)
    shares = matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1)
    figure, axes = _heat_map(shares, classes, "Blues", "share of the true class")
    axes.set(xlabel="predicted", ylabel="true")
    if len(classes) <= 15:
        for row, column in zip(*matrix.nonzero(), strict=True):
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, matrix[row, column], ha="center", va="center", color=colour)
    return _render(figure)


def separation(pairs: list[list[float | None]], classes: list[str]) -> str:
    return _render(_heat_map(np.array(pairs, dtype=float), classes, "magma", "Bhattacharyya distance")[0])


def _heat_map(values: np.ndarray, classes: list[str], colours: str, meaning: str) -> tuple[Figure, Any]:
    side = 4.6 if len(classes) <= 15 else 7
    figure = Figure((side + 1, side), layout="tight")
    axes = figure.subplots()
    figure.colorbar(axes.imshow(values, cmap=colours, vmin=0, interpolation="none"), shrink=0.7, label=meaning)
    named = [name if len(name) <= 24 else f"{name[:23]}…" for name in classes] if len(classes) <= _MOST_NAMED else []
    axes.set_xticks(range(len(named)), named, rotation=90 if max(map(len, classes)) > 3 else 0)
    axes.set_yticks(range(len(named)), named)
    return figure, axes


def feature_map(points: list[list[float]], labels: list[int], source_images: int, classes: list[str]) -> str:
    figure = Figure((4.6, 4.6))
    axes: Any = figure.add_axes((0.02, 0.02, 0.96, 0.96), frameon=False, xticks=[], yticks=[])
    places, numbers = np.array(points), np.array(labels)
    colours = matplotlib.colormaps["tab10" if len(classes) <= 10 else "turbo"].resampled(max(10, len(classes)))(numbers)
    axes.scatter(*places[:source_images].T, c=colours[:source_images], marker="x", s=14, linewidths=0.8, alpha=0.6)
    axes.scatter(*places[source_images:].T, c=colours[source_images:], s=12, linewidths=0)
    if len(classes) <= 15:
        for number in np.unique(numbers[source_images:]):
            middle = np.median(places[source_images:][numbers[source_images:] == number], axis=0)
            axes.text(*middle, classes[number], ha="center", bbox={"fc": "white", "alpha": 0.7, "lw": 0, "pad": 1})
    return _render(figure)
