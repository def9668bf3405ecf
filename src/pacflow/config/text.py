"""Users' text files."""

from pacflow.errors import UserError


def as_text(content: bytes, name: str) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{name} is not UTF-8 text. Save it as UTF-8 (in Excel: 'CSV UTF-8').") from None
