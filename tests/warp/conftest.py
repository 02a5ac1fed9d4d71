import pytest
from support.warps import interpreting


@pytest.fixture
def interpreted():
    with interpreting():
        yield
