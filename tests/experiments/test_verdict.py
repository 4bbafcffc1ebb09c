"""The verdict on Table 2, on scores that are made up or drawn at random. No model is trained."""

from collections import Counter
from functools import cache

import numpy as np
import pytest
from scipy import stats

from mindcraft_jax.config.files import read_settings
from mindcraft_jax.experiments.grid import make_grid
from mindcraft_jax.experiments.seed_table import SettingResult, SweepResults
from mindcraft_jax.experiments.verdict import judge
from mindcraft_jax.tasks.published import TABLE_2

BEST = ("status", "transformer", "V")
CONFUSION = [[50, 3, 0], [9, 31, 0], [2, 2, 3]]
MOST_FREQUENT = 2 * 0.53**2 / 1.53
"""The weighted F1 of always giving the answer that is right 53 times in 100: 0.367."""
TRIALS = 1000


def seed_deviation(key):
    """The authors' ± is 1.96 standard errors over ten seeds, with ddof=0."""
    return TABLE_2[key].test_margin / 1.96 * 10**0.5 * (10 / 9) ** 0.5


def as_published(seeds=10):
    spread = stats.zscore(np.arange(seeds), ddof=1)
    return {key: paper.test + spread * seed_deviation(key) for key, paper in TABLE_2.items()}


@cache
def cells(**overrides):
    return make_grid(read_settings("table2_blank_cnn"), overrides).settings


def verdict_on(scores, wrong_games=None, **overrides):
    settings = []
    for one in cells(**overrides):
        (task,) = one.config.task
        by_seed = scores[task, one.config.core, one.config.inputs].tolist()
        test = {task: {"by_seed": by_seed, "confusion": CONFUSION}}
        settings.append(SettingResult(one.name, one.values, one.config, range(len(by_seed)), {"test": test}))
    return judge(SweepResults(len(by_seed), "2021", False, settings, {}), wrong_games)


def best_cell(verdict):
    return next(cell for cell in verdict.cells if cell.name == ", ".join(BEST))


@pytest.mark.parametrize(
    ("shift", "said", "reproduced"),
    [
        (0.05, "reproduced", True),
        (-0.07, "cannot tell", None),
        (0.09, "cannot tell", None),
        (0.11, "differs", False),
        (-0.11, "differs", False),
    ],
)
def test_a_cell_is_judged_by_where_its_welch_interval_lies(shift, said, reproduced):
    scores = as_published()
    verdict = verdict_on(scores | {BEST: scores[BEST] + shift})
    cell = best_cell(verdict)
    wanted = stats.ttest_ind(scores[BEST] + shift, scores[BEST], equal_var=False).confidence_interval(0.9)
    assert (*cell.interval, *cell.tolerance) == pytest.approx((*wanted, -0.08, 0.08))
    assert (cell.verdict, verdict.outcome, verdict.to_json()["reproduced"]) == (said, said, reproduced)
    assert "0.080" in str(verdict) and (reproduced or cell.name in verdict.conclusion)


def test_a_table_that_is_a_little_low_in_every_cell_differs_in_its_mean():
    verdict = verdict_on({key: seeds - 0.026 for key, seeds in as_published().items()})
    assert [cell.verdict for cell in verdict.cells] == ["reproduced"] * 18 + ["differs"]
    assert verdict.reproduced is False


def test_the_seeds_that_it_asks_for_settle_the_verdict():
    def verdict(seeds):
        scores = as_published(seeds)
        return verdict_on(scores | {BEST: scores[BEST] - 0.063})

    seeds = best_cell(verdict(10)).seeds_to_settle
    assert (verdict(10).reproduced, verdict(seeds).reproduced) == (None, True)
    assert f"seeds={seeds}" in verdict(10).conclusion


def test_collapsed_seeds_are_named():
    scores = as_published()
    scores[BEST][[1, 4, 8]] = MOST_FREQUENT
    verdict = verdict_on(scores)
    assert [cell.collapsed_seeds for cell in verdict.cells if cell.collapsed_seeds] == [[1, 4, 8]]
    assert "seed1, seed4, seed8" in str(verdict) and "collapsed" in verdict.conclusion


@pytest.mark.parametrize("blank_cnn", [True, False])
def test_a_verdict_without_the_authors_blank_cnn_is_qualified(blank_cnn):
    verdict = verdict_on(as_published(), blank_cnn=blank_cnn)
    assert (verdict.reproduced, "blank_cnn=false" in verdict.conclusion) == (True, not blank_cnn)


@pytest.mark.parametrize(
    ("overrides", "games", "seeds", "cause", "of_a_cell"),
    [
        ({}, "Other games.", 10, "Other games.", "not comparable"),
        ({"epochs": 999}, None, 10, "epochs", "not comparable"),
        ({"precision": "bfloat16"}, None, 10, "precision", "not comparable"),
        ({}, None, 9, "18 of the 18", "reproduced"),
        ({"core": "transformer"}, None, 10, "9 of the 18", "reproduced"),
    ],
)
def test_another_experiment_gets_no_verdict(overrides, games, seeds, cause, of_a_cell):
    verdict = verdict_on(as_published(seeds), games, **overrides)
    assert (verdict.reproduced, best_cell(verdict).verdict) == (None, of_a_cell)
    assert cause in verdict.conclusion
    assert {cell.published is None for cell in verdict.cells} == {games is not None}


def rerun(rng, shared=0.0):
    """Draws ten seeds a cell. The authors' runs shared some variance, which their ± omits."""
    scores = {}
    for key, paper in TABLE_2.items():
        deviation = seed_deviation(key) / (1 - shared) ** 0.5
        truth = rng.normal(paper.test, deviation * (shared + (1 - shared) / 10) ** 0.5)
        scores[key] = rng.normal(truth, deviation, 10).clip(0, 1)
    return scores


def with_dead_seeds(rng, dead):
    scores = rerun(rng)
    scores[BEST][:dead] = MOST_FREQUENT
    return scores


def shifted(rng, by):
    return {key: seeds + by for key, seeds in rerun(rng).items()}


def with_skewed_seeds(rng):
    """Most seeds are a little above the mean, and a few are far below it."""
    means = {key: seeds.mean() for key, seeds in rerun(rng).items()}
    return {
        key: (mean + seed_deviation(key) * (1 - rng.exponential(size=10))).clip(0, 1)
        for key, mean in means.items()
    }


def ignoring_video(rng):
    first, second = rerun(rng), rerun(rng)
    return {key: (second if key[2] == "V" else first)[*key[:2], "D"] for key in TABLE_2}


def with_cores_swapped(rng):
    other = {"lstm": "transformer", "transformer": "lstm"}
    return {(task, other[core], inputs): seeds for (task, core, inputs), seeds in rerun(rng).items()}


# The tolerances were chosen on the first two faithful cases and the first three broken ones.
FAITHFUL = {
    "faithful": rerun,
    "faithful, with shared variance": lambda rng: rerun(rng, shared=0.25),
    "faithful, with skewed seeds": with_skewed_seeds,
}
BROKEN = {
    "three dead seeds": lambda rng: with_dead_seeds(rng, 3),
    "every cell 0.03 low": lambda rng: shifted(rng, -0.03),
    "a cell at 0": lambda rng: rerun(rng) | {list(TABLE_2)[rng.integers(18)]: np.zeros(10)},
    "five dead seeds": lambda rng: with_dead_seeds(rng, 5),
    "every cell 0.03 high": lambda rng: shifted(rng, 0.03),
    "video is ignored": ignoring_video,
    "the cores are swapped": with_cores_swapped,
}


@pytest.mark.slow
@pytest.mark.parametrize("case", FAITHFUL | BROKEN)
def test_in_simulation_only_a_faithful_rerun_is_called_reproduced(case):
    """With `-s` it prints the figures of `docs/reproducing.md`."""
    rng, draw = np.random.default_rng(0), (FAITHFUL | BROKEN)[case]
    outcomes = Counter(verdict_on(draw(rng)).outcome for _ in range(TRIALS))
    print(case, {outcome: count / TRIALS for outcome, count in outcomes.items()})
    if case in FAITHFUL:
        assert outcomes["reproduced"] >= 0.9 * TRIALS and outcomes["differs"] < 0.01 * TRIALS
    else:
        assert outcomes["reproduced"] <= 0.01 * TRIALS
