"""Each expected value is worked out in the comment beside it."""

import numpy as np
import pytest

from mindcraft_jax.reports.corpus import statistics
from mindcraft_jax.reports.corpus.statistics import rate_of
from mindcraft_jax.reports.corpus.tenths import Outcome, by_tenth, cubic_fit, tenth_of
from tests.reports.made_up import game


def test_a_rate_is_pooled_over_questions_not_averaged_over_games():
    assert statistics.pooled(rate_of([[1, 1, 1], [0], []])) == 3 / 4
    assert statistics.pooled(rate_of([[], []])) is None


def test_an_interval_resamples_whole_games():
    # Two games give 0, 1/2 or 1, with chances 1/4, 1/2, 1/4. Resampling questions would give about ±0.1.
    assert statistics.pooled_interval(rate_of([[1] * 50, [0] * 50])) == (0, 1)
    # Of 8 games, half all right: the count is binomial, with P(<= 0) = 0.004 and P(<= 1) = 0.035.
    assert statistics.pooled_interval(rate_of([[1] * 9, [0] * 9] * 4)) == (1 / 8, 7 / 8)
    assert statistics.pooled_interval(rate_of([[1, 0, 1], []])) is None


def test_a_difference_within_games_keeps_each_game_whole():
    # Every game differs by 1, however far apart the games are.
    first, second = rate_of([[1], [11], [101]]), rate_of([[0], [10], [100]])
    assert statistics.difference_within_games(first, second) == pytest.approx((1, 1))


def test_resamples_that_lack_one_side_are_passed_over():
    first, second = rate_of([[3], [3], [], []]), rate_of([[], [], [1], [1]])
    assert statistics.difference_within_games(first, second) == (2, 2)


def test_the_permutation_test_counts_the_splits_of_the_games():
    # Of the 20 ways to split six games in threes, one is as extreme in each direction.
    assert statistics.p_between_games(rate_of([[4], [5], [6]]), rate_of([[1], [2], [3]])) == pytest.approx(
        0.1
    )
    # Sums of 3, 5 and 6 or more: 14 and 15, so two splits in each direction.
    assert statistics.p_between_games(rate_of([[3], [5], [6]]), rate_of([[1], [2], [4]])) == pytest.approx(
        0.2
    )


def test_more_questions_in_the_same_games_do_not_make_a_difference_significant():
    agreeing, differing = rate_of([[1] * 100] * 2), rate_of([[0] * 100] * 2)
    assert statistics.p_between_games(agreeing, differing) == pytest.approx(2 / 6)
    assert statistics.p_between_games(agreeing, rate_of([[0] * 100, []])) is None


def test_p_values_are_adjusted_over_the_tests_that_were_made():
    # Sorted, times 3 / rank: 0.03, 0.045, 0.04; none may exceed a later one.
    assert statistics.adjusted([0.04, None, 0.01, 0.03]) == pytest.approx([0.04, None, 0.03, 0.04])
    assert statistics.adjusted([0.2]) == [0.2]
    assert statistics.adjusted([None]) == [None]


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
