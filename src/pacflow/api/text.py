"""Figures as the terminal and the page both show them."""

from pacflow.registry.history import Row

HEADINGS = ("Data", "Method", "Backbone", "Accuracy (95% interval)", "Gain", "Bhattacharyya", "Time")


def cells(row: Row) -> list[str]:
    accuracy = "not measured"
    if row.accuracy is not None:
        accuracy = f"{row.accuracy:.1%} ({row.accuracy_low:.1%} to {row.accuracy_high:.1%})"
    elif row.estimate is not None:
        accuracy += f" (estimated at {row.estimate_low:.0%} to {row.estimate_high:.0%})"
    return [
        *(row.snapshot, row.method, row.backbone, accuracy),
        "" if row.gain is None else f"{100 * row.gain:+.1f}",
        "" if row.bhattacharyya is None else f"{row.bhattacharyya:.3f}",
        "" if row.seconds is None else f"{row.seconds:,.0f} s",
    ]


def clock(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}" if minutes >= 60 else f"{minutes}:{seconds:02}"
