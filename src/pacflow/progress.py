"""How long-running library code says what it is doing, without knowing who listens."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with an activity, the units done and the units in all."""


def silent(activity: str, done: int, total: int) -> None:
    """Report to nobody."""
