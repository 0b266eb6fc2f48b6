import pytest

from tests.e2e.bank import Bank, clerk


@pytest.fixture
def bank(sayso):
    sayso.model.respond = clerk
    return Bank()
