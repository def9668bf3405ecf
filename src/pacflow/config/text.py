"""Users' text files."""

import json

from pacflow.errors import UserError


def as_text(content: bytes, name: str) -> str:
    """From UTF-8 or UTF-16."""
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError:
        raise UserError(f"{name} is not UTF-8 text. Save it as UTF-8 (in Excel: 'CSV UTF-8').") from None
