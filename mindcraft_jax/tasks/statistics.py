"""Every interval and test in the package.

Questions of one game are not independent, so games are resampled and permuted whole. An interval over games
needs `FEWEST_GAMES` games with data on each side, and is None otherwise. A permutation test is valid at any
size, so it needs only two.

SciPy is imported inside the functions, and the bootstrap does without it, because the import takes longer
than a tiny run's epoch or the printing of its scores.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from mindcraft_jax.tasks.f1 import weighted_f1

CONFIDENCE = 0.95
FEWEST_GAMES = 5
"""A bootstrap of fewer games has few distinct resamples, and its interval is far too narrow."""
RESAMPLES = 2000
_SPLITS = 20_000  # enough to try all 12,870 ways to split two of the pilot study's groups of eight
_BATCH = 250  # resamples held in memory at once

Interval = tuple[float, float]
GameTallies = Float[np.ndarray, "game seed ..."]
"""Counts that add up over games, such as confusion matrices."""
Metric = Callable[[np.ndarray], Float[np.ndarray, " seed"]]
"""Turns each seed's sum of tallies into its score, as `Task.seed_scores` does."""
Rate = Float[np.ndarray, "game 2"]
"""Each game's sum of values, and how many values it has."""
Difference = dict[str, Any]
"""First minus second: `difference`, `interval` and a two-sided `p_value`. Too few games give None."""
_Drawn = Int[np.ndarray, "*batch game"]


def game_interval(games: GameTallies, metric: Metric = weighted_f1) -> Interval | None:
    """Returns the percentile bootstrap interval of the seeds' mean score."""
    if len(games) < FEWEST_GAMES:
        return None
    return _bootstrap(lambda drawn: _scores(games, drawn, metric).mean(-1), len(games))


def paired_difference(first: GameTallies, second: GameTallies, metric: Metric = weighted_f1) -> Difference:
    """Compares the mean scores of two models, where row i of both is the same game."""
    count = len(first)

    def difference(drawn: _Drawn) -> np.ndarray:
        return _scores(first, drawn, metric).mean(-1) - _scores(second, drawn, metric).mean(-1)

    # Seeds are paired so that each keeps its share of its side's mean. That takes under n + m pairs.
    sizes = first.shape[1], second.shape[1]
    starts = np.union1d(np.arange(sizes[0]) * sizes[1], np.arange(sizes[1]) * sizes[0])
    shares = np.diff(starts, append=np.prod(sizes)) / np.prod(sizes)
    both = np.concatenate([first[:, starts // sizes[1]], second[:, starts // sizes[0]]])
    return {
        "difference": float(difference(np.arange(count))),
        "interval": _bootstrap(difference, count) if count >= FEWEST_GAMES else None,
        "p_value": _p_value(lambda drawn: _scores(both, drawn, metric) @ shares, count, count, paired=True),
    }


def unpaired_difference(first: GameTallies, second: GameTallies, metric: Metric = weighted_f1) -> Difference:
    """Compares the mean scores of two groups of different games, which have the same number of seeds."""
    sizes, both = (len(first), len(second)), np.concatenate([first, second])

    def score(drawn: _Drawn) -> np.ndarray:
        return _scores(both, drawn, metric).mean(-1)

    def difference(ours: _Drawn, theirs: _Drawn) -> np.ndarray:
        return score(ours) - score(theirs + len(first))

    return {
        "difference": float(difference(np.arange(len(first)), np.arange(len(second)))),
        "interval": _bootstrap(difference, *sizes) if min(sizes) >= FEWEST_GAMES else None,
        "p_value": _p_value(score, *sizes, paired=False),
    }


def rate_of(values_by_game: Sequence[Sequence[float]]) -> Rate:
    """Makes a rate from each game's values. A game may have none."""
    return np.array([(sum(values), len(values)) for values in values_by_game], float).reshape(-1, 2)


def pooled(rate: Rate) -> float | None:
    """Returns the mean of all the games' values, or None if there are none."""
    return float(_ratio(rate.sum(0))) if rate[:, 1].any() else None


def rate_interval(rate: Rate | Float[np.ndarray, "game seed 2"]) -> Interval | None:
    """Returns the bootstrap interval of the pooled rate, over the games that have values."""
    games = rate if rate.ndim == 3 else rate[:, None]
    return game_interval(games[games[..., 1].all(1)], _ratio)


def rate_difference(first: Rate, second: Rate, *, paired: bool) -> Difference:
    """Compares two pooled rates. They are `paired` if row i of both is the same game, or the same deal."""
    ours, theirs = first[:, 1] > 0, second[:, 1] > 0
    if not (fewest := min(ours.sum(), theirs.sum())):
        return dict.fromkeys(("difference", "interval", "p_value"))
    if not paired:
        return unpaired_difference(first[ours, None], second[theirs, None], _ratio)
    result = paired_difference(first[ours | theirs, None], second[ours | theirs, None], _ratio)
    return result | ({"interval": None} if fewest < FEWEST_GAMES else {})


def seed_interval(scores: Sequence[float]) -> Interval | None:
    """Returns Student's t interval of the seeds' mean score, or None for one seed."""
    if len(scores) < 2:
        return None
    return t_interval(float(np.mean(scores)), [(float(np.var(scores, ddof=1)) / len(scores), len(scores))])


def t_interval(
    estimate: float, variances: Sequence[tuple[float, int]], confidence: float = CONFIDENCE
) -> Interval:
    """Returns the Welch interval of an estimate that adds or subtracts independent means.

    `variances` holds each mean's squared standard error and its number of samples, which is at least two.
    """
    from scipy import stats

    total = sum(variance for variance, _ in variances)
    if not total:
        return estimate, estimate
    freedom = 1 / sum((variance / total) ** 2 / (samples - 1) for variance, samples in variances)
    low, high = stats.t.interval(confidence, freedom, estimate, total**0.5)
    return float(low), float(high)


def adjusted(p_values: Sequence[float | None]) -> list[float | None]:
    """Applies Benjamini and Hochberg's correction to the tests that could be made."""
    from scipy import stats

    made = [p_value for p_value in p_values if p_value is not None]
    results = iter(np.atleast_1d(stats.false_discovery_control(made)).tolist() if made else ())
    return [None if p_value is None else next(results) for p_value in p_values]


def _ratio(totals: Float[np.ndarray, "*batch 2"]) -> np.ndarray:
    return totals[..., 0] / np.where(totals[..., 1] != 0, totals[..., 1], np.nan)


def _scores(games: GameTallies, drawn: _Drawn, metric: Metric) -> Float[np.ndarray, "*batch seed"]:
    """Scores each seed on each resample. The metric takes all of them at once, as so many seeds."""
    rows = drawn.reshape(-1, drawn.shape[-1])
    cells = rows + len(games) * np.arange(len(rows))[:, None]
    counts = np.bincount(cells.ravel(), minlength=len(rows) * len(games)).reshape(len(rows), -1)
    totals = np.tensordot(counts.astype(float), games, 1)
    return metric(totals.reshape(-1, *games.shape[2:])).reshape(*drawn.shape[:-1], -1)


def _bootstrap(statistic: Callable[..., np.ndarray], *sizes: int) -> Interval:
    """Resamples one group of games for each size. Resamples on which the statistic is NaN are skipped."""
    rng = np.random.default_rng(0)
    batches = (min(_BATCH, RESAMPLES - done) for done in range(0, RESAMPLES, _BATCH))
    resampled = np.concatenate(
        [statistic(*(rng.integers(size, size=(batch, size)) for size in sizes)) for batch in batches]
    )
    low, high = np.nanquantile(resampled, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return float(low), float(high)


def _p_value(score: Callable[[_Drawn], np.ndarray], *sizes: int, paired: bool) -> float | None:
    """Tests two groups of games by permutation. The second group is numbered after the first.

    There is no p-value if some permutation leaves a group without a score.
    """
    from scipy import stats

    if min(sizes) < 2:
        return None
    test = stats.permutation_test(
        np.split(np.arange(sum(sizes)), [sizes[0]]),
        lambda ours, theirs, axis: score(ours) - score(theirs),
        permutation_type="samples" if paired else "independent",
        vectorized=True,
        n_resamples=RESAMPLES if paired else _SPLITS,
        batch=_BATCH,
        rng=0,
    )
    return float(test.pvalue) if np.isfinite(test.null_distribution).all() else None
