"""Each expected value is worked out in the comment beside it."""

import pytest
from scipy import stats

from mindcraft_jax.tasks.statistics import (
    adjusted,
    pooled,
    rate_difference,
    rate_interval,
    rate_of,
    t_interval,
)


def compared(first, second, *, paired):
    return rate_difference(rate_of(first), rate_of(second), paired=paired)


def test_a_rate_is_pooled_over_questions_not_averaged_over_games():
    assert pooled(rate_of([[1, 1, 1], [0], []])) == 3 / 4
    assert pooled(rate_of([[], []])) is None


def test_an_interval_resamples_whole_games():
    # Of 8 games, half all right: the count is binomial, with P(<= 0) = 0.004 and P(<= 1) = 0.035.
    assert rate_interval(rate_of([[1] * 9, [0] * 9] * 4)) == (1 / 8, 7 / 8)


@pytest.mark.parametrize("paired", [True, False])
def test_every_interval_needs_five_games_with_data_on_each_side(paired):
    four, five = [[1], [0], [1], [0], []], [[1], [0], [1], [0], [1]]
    assert rate_interval(rate_of(four)) is None and rate_interval(rate_of(five))
    assert compared(five, four, paired=paired)["interval"] is None
    assert compared(five, five, paired=paired)["interval"]
    assert set(compared(five, [[]] * 5, paired=paired).values()) == {None}


def test_a_paired_difference_keeps_each_game_whole():
    # Every game differs by 1, however far apart the games are. Of the 32 swaps, two are as extreme.
    first, second = [[10 * game + 1] for game in range(5)], [[10 * game] for game in range(5)]
    paired = compared(first, second, paired=True)
    assert [paired["difference"], *paired["interval"], paired["p_value"]] == pytest.approx([1, 1, 1, 2 / 32])
    low, high = compared(first, second, paired=False)["interval"]
    assert low < -10 and high > 10


def test_resamples_that_lack_one_side_are_skipped():
    result = compared([[3]] * 5 + [[]] * 5, [[]] * 5 + [[1]] * 5, paired=True)
    assert result == {"difference": 2, "interval": (2, 2), "p_value": None}


def test_the_permutation_test_counts_the_splits_of_the_games():
    # Of the 20 ways to split six games in threes, one is as extreme in each direction.
    assert compared([[4], [5], [6]], [[1], [2], [3]], paired=False)["p_value"] == pytest.approx(0.1)
    # Sums of 3, 5 and 6 or more: 14 and 15, so two splits in each direction.
    assert compared([[3], [5], [6]], [[1], [2], [4]], paired=False)["p_value"] == pytest.approx(0.2)


def test_more_questions_in_the_same_games_do_not_make_a_difference_significant():
    agreeing = [[1] * 100] * 2
    assert compared(agreeing, [[0] * 100] * 2, paired=False)["p_value"] == pytest.approx(2 / 6)
    assert compared(agreeing, [[0] * 100, []], paired=False)["p_value"] is None


def test_the_t_interval_is_welchs():
    first, second = [0.4, 0.5, 0.9], [0.1, 0.2, 0.2, 0.3, 0.2]
    variances = [(stats.sem(side) ** 2, len(side)) for side in (first, second)]
    expected = stats.ttest_ind(first, second, equal_var=False).confidence_interval(0.9)
    assert t_interval(0.4, variances, 0.9) == pytest.approx(tuple(expected))
    assert t_interval(0.4, [(0, 3)]) == (0.4, 0.4)


def test_p_values_are_adjusted_over_the_tests_that_were_made():
    # Sorted, times 3 / rank: 0.03, 0.045, 0.04; none may exceed a later one.
    assert adjusted([0.04, None, 0.01, 0.03]) == pytest.approx([0.04, None, 0.03, 0.04])
    assert adjusted([0.2]) == [0.2]
    assert adjusted([None]) == [None]
