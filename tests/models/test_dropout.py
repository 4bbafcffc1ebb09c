import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from mindcraft_jax.models.dropout import Dropout
from mindcraft_jax.models.layers import uniform

RATE, SHAPE = 0.2, (2, 1000, 1000)
SIGMA = 1 / 1000


@pytest.fixture(scope="module")
def dropout():
    return Dropout(jax.random.split(jax.random.key(0), 2))


@pytest.fixture(scope="module")
def dropped(dropout):
    return np.asarray(dropout(jnp.ones(SHAPE), RATE))


def test_the_rate_is_right_and_the_mean_is_kept(dropped):
    assert set(np.unique(dropped)) == {0, 1.25}
    assert abs((dropped == 0).mean() - RATE) < 4 * 0.4 * SIGMA


def test_neighbours_views_and_calls_are_uncorrelated(dropout, dropped):
    mask = dropped[0]
    again = dropout(jnp.ones(SHAPE), RATE)[0]
    for other in (np.roll(mask, 1, 0), np.roll(mask, 1, 1), mask.T, dropped[1], again):
        assert abs(np.corrcoef(mask.ravel(), other.ravel())[0, 1]) < 4 * SIGMA


@pytest.mark.parametrize("axis", [0, 1])
def test_no_row_or_column_is_favoured(dropped, axis):
    scores = ((dropped[0] == 0).sum(axis) - 1000 * RATE) / np.sqrt(1000 * RATE * (1 - RATE))
    assert 0.001 < stats.chi2.cdf((scores**2).sum(), 1000) < 0.999


def test_no_two_rows_are_related(dropped):
    correlations = np.corrcoef(dropped[0])[np.triu_indices(1000, 1)] * np.sqrt(1000)
    assert abs(correlations.std() - 1) < 0.02
    assert np.abs(correlations).max() < 6


def test_the_corners_of_a_rectangle_are_independent(dropped):
    """They are the weak spot of hashing `row ^ column`, since their four inputs XOR to zero."""
    mask = (dropped[0] == 0).astype(int)
    pattern = mask[::2, ::2] + 2 * mask[1::2, ::2] + 4 * mask[::2, 1::2] + 8 * mask[1::2, 1::2]
    ones = np.array([bin(value).count("1") for value in range(16)])
    expected = pattern.size * RATE**ones * (1 - RATE) ** (4 - ones)
    assert stats.chisquare(np.bincount(pattern.ravel()), expected).pvalue > 0.001


def test_initial_weights_are_uniform_and_independent():
    weights = np.asarray(uniform(fan_in=4)(jax.random.key(0), SHAPE[1:]))
    assert stats.kstest(weights.ravel(), stats.uniform(-0.5, 1).cdf).pvalue > 0.001
    # The largest singular value of a matrix of independent entries.
    assert np.linalg.norm(weights, 2) == pytest.approx(2 * np.sqrt(1000 / 12), rel=0.02)


def test_evaluation_drops_nothing():
    values = jnp.arange(6.0).reshape(1, 2, 3)
    np.testing.assert_array_equal(Dropout(None)(values, RATE), values)
