"""Make another library's error message safe to show, since it may quote any part of a damaged file."""

_LONGEST = 400


def cause_of(error: BaseException) -> str:
    """The error's message, truncated and with control characters escaped."""
    text = str(error)
    text = text if len(text) <= _LONGEST else f"{text[:_LONGEST]}..."
    return text if text.isprintable() else repr(text)[1:-1]
