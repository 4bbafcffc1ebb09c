import pytest

from mindcraft_jax.lab.sim.simulation import simulate_game


@pytest.fixture(scope="package")
def hundred():
    return [simulate_game(0, index, video=False) for index in range(100)]
