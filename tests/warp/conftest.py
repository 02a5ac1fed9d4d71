import pytest
from profiles.conftest import _interpreting_kernel, frontend
from support.warps import interpreting


@pytest.fixture
def interpreted(monkeypatch):
    """Warps and resizes interpret their functions."""
    monkeypatch.setattr(frontend, "_kernel", _interpreting_kernel)
    with interpreting():
        yield
