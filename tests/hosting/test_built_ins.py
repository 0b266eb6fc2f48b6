"""The built-in graphs are hosted like any other, through the real client of the model's API."""

import pytest

from sayso.sandbox import Sandbox
from tests.graphs.test_support import clerk
from tests.hosting.harness import Chat


@pytest.fixture
async def support(either_db, tmp_path, monkeypatch):
    async with Sandbox() as sandbox:
        monkeypatch.setenv("OPENAI_BASE_URL", sandbox.model.api_url)
        monkeypatch.setenv("OPENAI_API_KEY", sandbox.model.api_key)
        monkeypatch.setenv("SAYSO_MODEL", "sandbox")
        sandbox.model.respond = clerk
        yield await Chat(either_db).host("support", tmp_path)


async def test_a_rejected_refund_is_not_paid_after_the_threshold_was_raised(support, tmp_path):
    assert (await support.say("A1002 900")).ending == "paused"
    await support.host("support", tmp_path, options={"threshold": 5000})
    assert (await support.answer("reject")).error is None
    assert not any("Refunded" in text for text in await support.history())


async def test_only_ungated_tools_are_reported(support):
    assert support.agent.never_pauses("refund") == []
    assert support.agent.never_pauses("list_orders") == ["list_orders"]
