"""The fixtures."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from .actors import Messenger
    from .kit import Kit


@pytest.fixture
def sayso(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Kit]:
    """A simulated Slack, Telegram and model, and a way to start the real bot on them."""
    from .kit import Kit

    with Kit(tmp_path_factory.mktemp("sayso")) as kit:
        yield kit


@pytest.fixture(params=["slack", "telegram"])
def messenger(request: pytest.FixtureRequest, sayso: Kit) -> Messenger:
    """Runs the test once with `sayso.slack` and once with `sayso.telegram`."""
    return getattr(sayso, request.param)
