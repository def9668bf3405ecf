"""Telling a team's chat or pager. The address is a secret, so it comes from the environment and is never shown."""

import html
import os
import sys
from typing import Any


def notify(event: str, text: str, **details: Any) -> None:
    if not (address := os.environ.get("PACFLOW_WEBHOOK")):
        return
    import requests

    body = {"event": event, "text": html.escape(text, quote=False), **details}  # chat services read <…> as markup
    try:
        requests.post(address, json=body, timeout=10).raise_for_status()
    except requests.RequestException as error:
        print(f"PACFLOW_WEBHOOK could not be told ({type(error).__name__}).", file=sys.stderr)
