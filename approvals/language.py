"""The bot's own words, in the language of the person who reads them."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from gettext import GNUTranslations, NullTranslations
from importlib.resources import files
from io import BytesIO

TRANSLATED = ("zh",)
"""The languages besides English, as two-letter codes."""

_locale: ContextVar[str] = ContextVar("sayso_locale", default="en")


@contextmanager
def in_language(locale: str) -> Iterator[None]:
    """Translate for a reader with this locale, such as `en-US` or `zh-hans`."""
    token = _locale.set(locale)
    try:
        yield
    finally:
        _locale.reset(token)


def current_locale() -> str:
    return _locale.get()


def _(message: str) -> str:
    """Translate a literal. Fill its `{named}` places afterwards, with `.format`."""
    return _simplified_chinese().gettext(message) if _locale.get().lower().startswith("zh") else message


@cache
def _simplified_chinese() -> NullTranslations:
    # Compiled on first use, so that the repository holds no binary catalog that could go stale.
    from babel.messages import mofile, pofile

    compiled = BytesIO()
    with files(__name__.rpartition(".")[0]).joinpath("locale", "zh_Hans.po").open("rb") as source:
        mofile.write_mo(compiled, pofile.read_po(source))
    compiled.seek(0)
    return GNUTranslations(compiled)
