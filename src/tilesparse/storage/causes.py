"""Another library's complaint about a file, which may quote any part of that file."""

_LONGEST = 400


def cause_of(error: BaseException) -> str:
    """Its message, short and with control characters escaped."""
    text = str(error)
    text = text if len(text) <= _LONGEST else f"{text[:_LONGEST]}..."
    return text if text.isprintable() else repr(text)[1:-1]
