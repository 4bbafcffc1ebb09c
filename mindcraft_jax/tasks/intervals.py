"""Two kinds of uncertainty: which games were sampled, and which seeds were drawn.

Questions of one game are not independent, so games are resampled whole.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from mindcraft_jax.tasks.f1 import weighted_f1
from mindcraft_jax.tasks.predictions import Prediction
from mindcraft_jax.tasks.registry import find_task

CONFIDENCE = 0.95
RESAMPLES = 2000
FEWEST_GAMES = 5
"""A bootstrap of fewer games has few distinct resamples, and its interval is far too narrow."""

Interval = tuple[float, float]
GameTallies = Float[np.ndarray, "game seed ..."]
Metric = Callable[[np.ndarray], Float[np.ndarray, " seed"]]
"""Each seed's score from its sum of tallies, as `Task.seed_scores` gives it."""


def tallies_by_game(task: str, seeds: Sequence[Sequence[Prediction]]) -> GameTallies:
    """`seeds` has each seed's predictions for `task`, on the same questions."""
    pairs: dict[str, list[list]] = defaultdict(lambda: [[] for _ in seeds])
    for seed, predictions in enumerate(seeds):
        for prediction in predictions:
            pairs[prediction.game][seed].append((prediction.answer, prediction.predicted))
    return np.array([[find_task(task).total(seed) for seed in pairs[game]] for game in sorted(pairs)])


def game_interval(games: GameTallies, metric: Metric = weighted_f1) -> Interval | None:
    """A percentile bootstrap of the seeds' mean score. Too few games give none."""
    return _bootstrap(len(games), lambda counts: _mean_score(counts, games, metric))


def ratio_interval(games: Float[np.ndarray, "game seed 2"]) -> Interval | None:
    """The same for a ratio of two sums. Games that add nothing below the line are left out."""
    return game_interval(games[games[..., 1].all(1)], lambda totals: totals[:, 0] / totals[:, 1])


def seed_interval(scores: Sequence[float]) -> Interval | None:
    """Student's t interval of the mean. One seed gives none."""
    from scipy import stats

    if len(scores) < 2:
        return None
    half = stats.t.ppf((1 + CONFIDENCE) / 2, len(scores) - 1) * stats.sem(scores)
    return float(np.mean(scores) - half), float(np.mean(scores) + half)


def paired_difference(
    first: GameTallies, second: GameTallies, metric: Metric = weighted_f1
) -> dict[str, Any]:
    """First minus second on the same games: a bootstrap interval, and a permutation test's p-value."""
    from scipy import stats

    count = len(first)
    # Seeds are paired so that each keeps its share of its side's mean. That takes under n + m pairs.
    sizes = first.shape[1], second.shape[1]
    starts = np.union1d(np.arange(sizes[0]) * sizes[1], np.arange(sizes[1]) * sizes[0])
    shares = np.diff(starts, append=np.prod(sizes)) / np.prod(sizes)
    both = np.concatenate([first[:, starts // sizes[1]], second[:, starts // sizes[0]]])

    def difference(counts: np.ndarray) -> float:
        return _mean_score(counts, first, metric) - _mean_score(counts, second, metric)

    def after_swaps(ours: np.ndarray, theirs: np.ndarray) -> float:
        ours, theirs = (np.bincount(side, minlength=2 * count) for side in (ours, theirs))
        return float(shares @ (metric(np.tensordot(ours, both, 1)) - metric(np.tensordot(theirs, both, 1))))

    p_value = None
    if count > 1:
        sides = (np.arange(count), count + np.arange(count))
        test = stats.permutation_test(
            sides, after_swaps, permutation_type="samples", n_resamples=RESAMPLES, rng=0
        )
        p_value = float(test.pvalue)
    return {
        "difference": difference(np.ones(count)),
        "interval": _bootstrap(count, difference),
        "p_value": p_value,
    }


def _mean_score(counts: Float[np.ndarray, " game"], games: GameTallies, metric: Metric) -> float:
    return float(metric(np.tensordot(counts, games, 1)).mean())


def _bootstrap(games: int, statistic: Callable[[np.ndarray], float]) -> Interval | None:
    from scipy import stats

    if games < FEWEST_GAMES:
        return None
    low, high = stats.bootstrap(
        (np.arange(games),),
        lambda drawn: statistic(np.bincount(drawn, minlength=games)),
        confidence_level=CONFIDENCE,
        n_resamples=RESAMPLES,
        method="percentile",
        rng=0,
    ).confidence_interval
    return float(low), float(high)
