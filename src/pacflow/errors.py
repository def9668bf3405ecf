"""The failures that pacflow can explain."""


class UserError(Exception):
    """A mistake in the user's files or settings. The message names the cause and the fix; the exit status is 2."""


class RunError(Exception):
    """A failure with a known cause that is not the user's mistake. The exit status is 1."""


def refuse(message: str) -> None:
    """What a run does about a problem with its data. A check lists them all instead."""
    raise UserError(message)
