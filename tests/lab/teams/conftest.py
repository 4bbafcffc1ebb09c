import pytest


@pytest.fixture(autouse=True)
def few_resamples(monkeypatch):
    """They are enough to try all 256 ways to swap eight pairs."""
    monkeypatch.setattr("mindcraft_jax.tasks.statistics.RESAMPLES", 256)
