"""Each expected value is worked out in the comment beside it."""

import numpy as np
import pytest

from mindcraft_jax.reports.corpus.tenths import Outcome, by_tenth, cubic_fit, tenth_of
from tests.reports.made_up import game


def test_a_tenth_includes_its_start_and_times_outside_the_game_go_to_its_ends():
    seconds = (-5, 0, 19, 20, 199, 200)
    assert [tenth_of(second, game("g", seconds=200)) for second in seconds] == [0, 0, 0, 1, 9, 9]


def test_the_cubic_goes_through_four_shares_and_ignores_empty_tenths():
    matches = {0: [1, 0], 3: [1], 4: [0, 0, 0, 1], 9: [0]}
    outcomes = [Outcome("g", tenth, one) for tenth, some in matches.items() for one in some]
    fit = cubic_fit(by_tenth(outcomes))
    assert fit(np.array([0.05, 0.35, 0.45, 0.95])) == pytest.approx([0.5, 1, 0.25, 0])
    assert cubic_fit(by_tenth(outcomes[:-1])) is None


def test_the_cubic_weights_each_tenth_alike():
    # On five even steps, the residual is the projection on (1, -4, 6, -4, 1): 6/70 of it for a middle 1.
    outcomes = [Outcome("g", tenth, 0) for tenth in (0, 1, 3, 4)] + [Outcome("g", 2, 1)] * 50
    assert cubic_fit(by_tenth(outcomes))(0.25) == pytest.approx(1 - 36 / 70)
