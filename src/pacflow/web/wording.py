"""Messages are written for the commands. On the page they name its fields and buttons instead."""

import re

_QUOTE = "(?:'|&#39;)"
_ADVANCED = "under Advanced settings"
_FIELDS = {
    "source": "Source",
    "labeled": "Labelled target",
    "unlabeled": "Unlabelled target",
    "test": "Test",
    "from": "Your own model",
    "keep-architecture": "Keep its architecture",
    "name": "Name",
    "classes": "Classes",
    "preprocessing": "Preprocessing",
    "images": "a folder of images",
    **{name: f"data.{name.replace('-', '_')}" for name in ("target", "validation", "shots", "class-map")},
    **{name: f"model.{name}" for name in ("backbone", "weights")},
    **{name: name for name in ("method", "pretext", "minutes")},
}
_BUTTONS = {
    "suggest": "Label images",
    "promote": "Promote",
    "retrain": "Retrain",
    "compare": "The model's page",
    "schedule list": "This page",
    "labels": "Saved labels",
    "settings": "Advanced settings",
    "run": "New run",
}
_PHRASES = {
    r" \(pacflow ui --data\)": "",
    r"\(pacflow suggest --holdout\)": "(see Label images)",
    r"[Rr]un the same command again": "Try again",
    r"If you trust it, add --trust\.": "The page loads no such file. Save its state dict, and import that.",
    rf"(?:add |use )?--set {_QUOTE}?([\w.]+)=(\[.*?\]|\w+){_QUOTE}?": rf"set \1 to \2 {_ADVANCED}",
    r"(?<=[ (])--test DIR": "a Test folder",
    r"^IMAGES\b": "Folder",
    rf"{_QUOTE}pacflow ({'|'.join(_BUTTONS)})\b[^'&]*{_QUOTE}": lambda found: _BUTTONS[found[1]],
    rf"(?<![^\s(>])--({'|'.join(_FIELDS)})(?![\w-])": lambda found: _FIELDS[found[1]],
}


def for_the_page(message: str) -> str:
    for pattern, words in _PHRASES.items():
        message = re.sub(pattern, words, message)  # type: ignore[call-overload]
    return message
