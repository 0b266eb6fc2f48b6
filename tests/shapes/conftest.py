import pytest

from tests.shapes.cast import Cast


@pytest.fixture
def cast(sayso):
    cast = Cast(sayso)
    sayso.model.respond = cast.respond
    return cast
