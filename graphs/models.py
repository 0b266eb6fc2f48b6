"""Chat models by name, on any OpenAI-compatible server."""

import os

from langchain_core.exceptions import ContextOverflowError
from langchain_core.language_models import BaseChatModel
from langchain_openai import ChatOpenAI

from ..approvals.errors import SetupError
from .options import Model, Options

ANSWER_TAG = "sayso:answer"
"""The bot streams the tokens of model calls that carry this tag, and of no others."""


def is_overflow(error: Exception) -> bool:
    """LangChain goes by the server's wording, and misses OpenAI's own error code."""
    return (
        isinstance(error, ContextOverflowError) or getattr(error, "code", None) == "context_length_exceeded"
    )


class Models:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._made: dict[tuple[str | int, bool], BaseChatModel] = {}

    def get(self, wanted: Model | None, *, answers: bool = False) -> BaseChatModel:
        """One object for one model, so that `is` tells whether a fallback would change anything."""
        model = wanted or self._options.model or os.environ.get("SAYSO_MODEL")
        if not model:
            raise SetupError("No model is set. Set SAYSO_MODEL to the name of a model on your server.")
        key = (model if isinstance(model, str) else id(model), answers)
        if key not in self._made:
            made = self._connect(model) if isinstance(model, str) else model
            tags = [*(made.tags or ()), ANSWER_TAG]
            self._made[key] = made.model_copy(update={"tags": tags}) if answers else made
        return self._made[key]

    def _connect(self, name: str) -> ChatOpenAI:
        if not os.environ.get("OPENAI_API_KEY"):
            raise SetupError("OPENAI_API_KEY is not set. For a server that needs no key, any text will do.")
        return ChatOpenAI(
            model=name,
            base_url=os.environ.get("OPENAI_BASE_URL") or None,
            timeout=self._options.model_timeout,
            max_retries=0,  # The middleware retries, and covers a stream that breaks halfway too.
            stream_usage=True,
            use_responses_api=False,
        )
