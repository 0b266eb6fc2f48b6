import pytest

from tests.adapters.rig import connected


@pytest.fixture
async def rig(request):
    async with connected(getattr(request, "param", "slack-socket")) as rig:
        yield rig
        assert rig.platform.leaks == []
