from contextlib import ExitStack

import pytest

from service.platform import clock
from tests.support.receiver import receiving


@pytest.fixture
def pass_time(monkeypatch):
    def advance(seconds):
        later = clock.now() + round(seconds * clock.SECOND)
        monkeypatch.setattr(clock, "now", lambda: later)

    advance(0)
    return advance


@pytest.fixture
def open_receiver():
    with ExitStack() as stack:
        yield lambda certificate=None: stack.enter_context(receiving(certificate))


@pytest.fixture
def receiver(open_receiver):
    return open_receiver()
