import pytest

from sayso.sandbox import Sandbox


@pytest.fixture
async def model(monkeypatch):
    """The sandbox's model server, which the graphs reach through the real ChatOpenAI."""
    async with Sandbox() as sandbox:
        monkeypatch.setenv("OPENAI_BASE_URL", sandbox.model.api_url)
        monkeypatch.setenv("OPENAI_API_KEY", sandbox.model.api_key)
        monkeypatch.setenv("SAYSO_MODEL", "sandbox")
        sandbox.model.names += ["cheap", "spare", "strong"]
        yield sandbox.model
