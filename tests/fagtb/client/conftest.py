import pytest

from fagtb import Client
from tests.support.models import register


@pytest.fixture
def url(shared_services):
    return shared_services("sqlite")[0].url


@pytest.fixture
def client(url):
    with Client(url, key="") as client:
        yield client


@pytest.fixture
def live_model(shared_services):
    """The name of a new model on the lending table, with one version."""
    return register(shared_services("sqlite")[1])
