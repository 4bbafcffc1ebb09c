"""Rates pooled over games, with intervals and tests that take a game as the independent unit."""

import warnings
from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Float
from scipy import stats

from mindcraft_jax.tasks.statistics import CONFIDENCE, RESAMPLES, Interval
from mindcraft_jax.tasks.statistics import adjusted as adjusted

PERMUTATIONS = 20_000
"""Enough to try all 12,870 ways to split two of the pilot study's groups of eight."""

Rate = Float[np.ndarray, "game 2"]
"""Each game's sum, and how many things it is a sum of."""


def rate_of(values_by_game: Sequence[Sequence[float]]) -> Rate:
    return np.array([(sum(values), len(values)) for values in values_by_game], float).reshape(-1, 2)


def pooled(rate: Rate) -> float | None:
    return float(_ratio(rate)) if _games(rate) else None


def pooled_interval(rate: Rate) -> Interval | None:
    return _bootstrap(_ratio, rate)


def difference(first: Rate, second: Rate) -> float | None:
    return float(_difference(first, second)) if _games(first) and _games(second) else None


def difference_within_games(first: Rate, second: Rate) -> Interval | None:
    """The interval of first minus second, where row i of both is the same game."""
    return _bootstrap(_difference, first, second)


def p_between_games(first: Rate, second: Rate) -> float | None:
    """A two-sided permutation test of two groups of different games."""
    first, second = (rate[rate[:, 1] > 0] for rate in (first, second))
    if min(len(first), len(second)) < 2:
        return None
    games = np.concatenate([first, second])
    test = stats.permutation_test(
        np.split(np.arange(len(games)), [len(first)]),
        lambda ours, theirs, axis: _difference(games[ours], games[theirs]),
        vectorized=True,
        n_resamples=PERMUTATIONS,
        batch=RESAMPLES,
        rng=0,
    )
    return float(test.pvalue)


def _games(rate: Rate) -> int:
    return int(np.count_nonzero(rate[:, 1]))


def _ratio(rate: Float[np.ndarray, "*batch game 2"]) -> np.ndarray:
    sums = rate.sum(-2)
    return sums[..., 0] / np.where(sums[..., 1] > 0, sums[..., 1], np.nan)


def _difference(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return _ratio(first) - _ratio(second)


def _bootstrap(statistic: Callable[..., np.ndarray], *rates: Rate) -> Interval | None:
    """A percentile bootstrap over the games that count. A resample with an empty rate is passed over."""
    if min(map(_games, rates)) < 2:
        return None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", stats.DegenerateDataWarning)
        resampled = stats.bootstrap(
            (np.flatnonzero(sum(rate[:, 1] for rate in rates)),),
            lambda drawn, axis: statistic(*(rate[drawn] for rate in rates)),
            vectorized=True,
            n_resamples=RESAMPLES,
            method="percentile",
            rng=0,
        ).bootstrap_distribution
    low, high = np.nanquantile(resampled, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return float(low), float(high)
