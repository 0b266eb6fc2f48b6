"""Numbers as people type them, read exactly or refused."""

import re
import unicodedata
from decimal import Decimal

from .language import _

_LONGEST = 100
_JSON_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?", re.ASCII)
# NFKC would also turn "10²" into 102, so only full-width forms and look-alike signs are mapped.
_LOOKALIKES = {
    **{code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)},
    **str.maketrans("−–。’\u00a0\u202f\u2009\u3000", "--.'    "),
}
_NOTATIONS = tuple(
    (re.compile(pattern, re.ASCII), point)
    for pattern, point in (
        (r"\d+\.?\d*|\.\d+", "."),
        (r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?", "."),
        (r"[1-9]\d?(,\d\d)+,\d{3}(\.\d+)?", "."),
        (r"[1-9]\d{0,2}([ '_]\d{3})+(\.\d+)?", "."),
        (r"[1-9]\d{0,2}([. ']\d{3})+,\d+|[1-9]\d{0,2}(\.\d{3}){2,}", ","),
        (r"\d+,\d\d?|0,\d+", ","),
    )
)
_THOUSANDS_OR_FRACTION = re.compile(r"[1-9]\d{0,2}\.\d{3}")


def read_number(typed: str) -> Decimal:
    """Raises `ValueError` with words for the person who typed."""
    text = typed.translate(_LOOKALIKES).strip()
    if not 0 < len(text) <= _LONGEST:
        raise _not_a_number()
    text = _without_currency(text)
    sign = text[0] if text.startswith(("-", "+")) else ""
    digits = _without_currency(text.removeprefix(sign))
    if _THOUSANDS_OR_FRACTION.fullmatch(digits):
        raise ValueError(
            _("{typed} can be read in two ways. Type {whole} or {fraction}.").format(
                typed=text, whole=sign + digits.replace(".", ""), fraction=f"{sign}{digits}0"
            )
        )
    for notation, point in _NOTATIONS:
        if notation.fullmatch(digits):
            return Decimal(
                sign + "".join("." if c == point else c for c in digits if c == point or c.isdigit())
            )
    raise _not_a_number()


def decimal_in(value: object) -> Decimal | None:
    """The number in a JSON number, or in a string that a program wrote one to."""
    text = str(value).strip() if isinstance(value, str | int | float) else ""
    return Decimal(text) if len(text) <= _LONGEST and _JSON_NUMBER.fullmatch(text) else None


def exactly(number: Decimal) -> int | float | None:
    """The JSON number that reads back as this one, if there is any."""
    if number == number.to_integral_value():
        return int(number)
    return float(number) if Decimal(repr(float(number))) == number else None


def _without_currency(text: str) -> str:
    symbols = "".join(c for c in text[:1] + text[-1:] if unicodedata.category(c) == "Sc" and c not in "¢￠")
    return text.strip(f"{symbols}元 ")


def _not_a_number() -> ValueError:
    return ValueError(_("Type a number, such as 1200.50."))
