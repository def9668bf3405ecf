"""The failures that pacflow can explain."""

import re
from textwrap import shorten

_DISK_FULL = ("No space left on device", "Disk quota exceeded", "disk is full")


class UserError(Exception):
    """A mistake in the user's files or settings. The message names the cause and the fix; the exit status is 2."""


class OutOfDate(UserError):
    """What was asked for rests on a state that has changed since the user saw it."""


class RunError(Exception):
    """A failure with a known cause that is not the user's mistake. The exit status is 1."""


def refuse(message: str) -> None:
    """What a run does about a problem with its data. A check lists them all instead."""
    raise UserError(message)


def unreachable_weights(architecture: str, error: Exception) -> RunError:
    return RunError(
        f"The weights of {architecture} could not be loaded ({shorten(str(error), 300)}). "
        "Check the connection, or download them elsewhere and pass --weights FILE."
    )


def without_credentials(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


def is_disk_full(error: Exception) -> bool:
    """By its text, since SQLite, safetensors and Python each have their own exception."""
    return any(sign in str(error) for sign in _DISK_FULL)


def explain(error: Exception) -> str:
    return without_credentials(_cause(error))


def _cause(error: Exception) -> str:
    if isinstance(error, UserError | RunError):
        return str(error)
    if is_disk_full(error):
        return "The disk is full. Free some space and run the same command again to continue."
    if isinstance(error, MemoryError) or "out of memory" in str(error) or "can't allocate memory" in str(error):
        return "There is too little memory. Lower train.batch_size, pretrain.batch_size or model.image_size."
    return f"{type(error).__name__}: {error}"
