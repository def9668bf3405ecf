"""Reaching the Hugging Face hub, or a mirror of it."""

from huggingface_hub import constants

_LONGEST_WAIT = 86_400


def limit_hub_timeout() -> None:
    """For a slow mirror, people set HF_HUB_ETAG_TIMEOUT to decades. Past 24 days it overflows in the hub's client."""
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT)
