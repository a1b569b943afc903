"""Users' text, made fit to show."""


def printable(text: str, width: int | None = None) -> str:
    """With control characters spelled out, and cut to `width` characters."""
    text = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
    return text if width is None or len(text) <= width else f"{text[: width - 3]}..."
