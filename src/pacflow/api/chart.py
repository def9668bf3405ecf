"""A name's versions side by side, as a picture."""

import numpy as np

from pacflow.evaluation.figures import Figure, PercentFormatter, as_png
from pacflow.registry.history import Row


def draw_versions(name: str, rows: list[Row]) -> bytes:
    figure = Figure((11, 1.2 + 0.5 * len(rows)), layout="constrained")
    panels = figure.subplots(1, 4, sharey=True, width_ratios=[3, 2, 2, 2])
    colours = ["#1f6feb" if "champion" in row.alias else "#8a8f98" for row in rows]
    values = [(e.accuracy, e.accuracy_low, e.accuracy_high, e.gain, e.bhattacharyya, e.seconds) for e in rows]
    accuracy, low, high, gain, separation, seconds = np.array(values, dtype=float).T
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
