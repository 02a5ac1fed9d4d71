import pytest


@pytest.fixture
def unguided_prover(monkeypatch):
    """Samples would catch most false goals before the rules that are under test could prove them."""
    monkeypatch.setattr("aliquot.arith.samples.Samples.refute", lambda self, goal: False)
    monkeypatch.setattr("aliquot.arith.prover.MAX_STEPS", 30)
