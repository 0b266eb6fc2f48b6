"""Small repairs to text on its way to a platform or a model."""

import re

_UNSENDABLE = re.compile("[\0\ud800-\udfff]")


def sendable(text: str) -> str:
    """Without the NUL bytes and lone surrogates that JSON allows and no service accepts."""
    if text.isascii():  # As a file's base64 is, which the pattern would take long over.
        return text.replace("\0", "\ufffd")
    return _UNSENDABLE.sub("\ufffd", text)


def excerpt(text: str, length: int) -> str:
    line = " ".join(text[: 2 * length].split())
    return line if len(line) <= length and len(text) <= 2 * length else line[: length - 1] + "…"
