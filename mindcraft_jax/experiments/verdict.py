"""Says whether a sweep gives the paper's Table 2, cell by cell and as a whole.

This is a test of equivalence: a cell is reproduced only if the whole interval of its difference from the
published value lies inside a tolerance. Noise widens the interval, so it never counts in a cell's favour.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache, cached_property
from statistics import fmean, variance
from typing import Any

import numpy as np

from mindcraft_jax.config.config import Config
from mindcraft_jax.config.files import load_config
from mindcraft_jax.experiments.seed_table import SettingResult, SweepResults
from mindcraft_jax.game.formats.fields import printable
from mindcraft_jax.runs.folder import differences
from mindcraft_jax.tasks.formatting import align, number, span
from mindcraft_jax.tasks.published import TABLE_2, Published
from mindcraft_jax.tasks.statistics import Interval, t_interval

REPRODUCED, DIFFERS, CANNOT_TELL, NOT_COMPARABLE = "reproduced", "differs", "cannot tell", "not comparable"
PAPERS_SEEDS = 10
_CONFIDENCE = 0.9
"""This makes each end of an interval a one-sided test at 5%."""
_BASE_TOLERANCE, _TOLERATED_MARGINS = 0.005, 5
_MEAN_TOLERANCE = 0.02
_MARGIN_IN_ERRORS = 1.96
"""The paper's ± is this many standard errors, though its caption says 99%."""
_MORE_SEEDS = (2, 3, 5, 10)
"""The multiples of a cell's seeds that are tried, to say what would settle it."""
_FREE = ("task", "core", "inputs", "seed", "blank_cnn")
"""The grid's axes, and a setting that only qualifies the verdict."""


@dataclass(frozen=True)
class Cell:
    """One cell of Table 2, or the mean of them all.

    Attributes:
        published: The paper's score. It is None if the games are not the paper's.
        tolerance: The range of differences that counts as the same result. It is None if the games or the
            settings are not the paper's.
        collapsed_seeds: The seeds that score what a model with one answer to every question would score.
        variances: The squared standard errors of our mean and of the paper's, for each cell that this covers.
    """

    name: str
    seeds: int
    ours: float
    published: float | None = None
    tolerance: Interval | None = None
    collapsed_seeds: Sequence[int] = ()
    variances: Sequence[tuple[float, float]] = field(default=(), repr=False)

    @property
    def difference(self) -> float | None:
        return None if self.published is None else self.ours - self.published

    @cached_property
    def interval(self) -> Interval | None:
        """The Welch interval of the difference. A cell with one seed has none."""
        return self._interval_with(self.seeds)

    @property
    def verdict(self) -> str:
        return self._verdict_on(self.interval)

    @property
    def seeds_to_settle(self) -> int | None:
        """How many seeds would decide an undecided cell, if its mean and spread stayed as they are."""
        counts = [self.seeds * times for times in _MORE_SEEDS] if self.verdict == CANNOT_TELL else []
        return next((n for n in counts if self._verdict_on(self._interval_with(n)) != CANNOT_TELL), None)

    def _interval_with(self, seeds: int) -> Interval | None:
        if self.difference is None or not self.variances:
            return None
        parts = [(ours * self.seeds / seeds, seeds) for ours, _ in self.variances]
        parts += [(theirs, PAPERS_SEEDS) for _, theirs in self.variances]
        return t_interval(self.difference, parts, _CONFIDENCE)

    def _verdict_on(self, interval: Interval | None) -> str:
        if self.tolerance is None:
            return NOT_COMPARABLE
        (low, high), (least, most) = interval or (-math.inf, math.inf), self.tolerance
        if least < low and high < most:
            return REPRODUCED
        return DIFFERS if high < least or most < low else CANNOT_TELL

    def to_json(self) -> dict[str, Any]:
        derived = {
            key: getattr(self, key) for key in ("difference", "interval", "verdict", "seeds_to_settle")
        }
        return {key: value for key, value in asdict(self).items() if key != "variances"} | derived


@dataclass(frozen=True)
class Verdict:
    """The outcome of `reproduce`. It prints as a table of the cells, and then a conclusion.

    Attributes:
        cells: Each cell that has scores, and then their mean.
        split: The split that was scored: `test`, or `validation` if no test game has answers.
        obstacles: Why this is not the paper's experiment. If there are any, the table gets no verdict.
        qualifications: How the training differs from the authors' in a way that still allows a verdict.
        notes: What else a reader needs to know about the runs.
        failed_runs: How many runs failed.
    """

    cells: Sequence[Cell]
    split: str
    obstacles: Sequence[str]
    qualifications: Sequence[str]
    notes: Sequence[str]
    failed_runs: int

    @property
    def outcome(self) -> str:
        """`reproduced` if every cell and their mean are, `differs` if any does, or else why it is neither."""
        if self.obstacles:
            return NOT_COMPARABLE
        found = {cell.verdict for cell in self.cells}
        return DIFFERS if DIFFERS in found else REPRODUCED if found == {REPRODUCED} else CANNOT_TELL

    @property
    def reproduced(self) -> bool | None:
        """None if we cannot tell, or if this is not the paper's experiment."""
        return {REPRODUCED: True, DIFFERS: False}.get(self.outcome)

    @property
    def conclusion(self) -> str:
        if self.obstacles:
            lines = ["No verdict on Table 2, because this is not the paper's experiment:", *self.obstacles]
            return "\n  ".join(lines)
        deciding = [cell for cell in self.cells if cell.verdict == self.outcome]
        if self.outcome == REPRODUCED:
            lines = ["Table 2 is reproduced: every cell, and their mean, lies inside its tolerance."]
        elif self.outcome == DIFFERS:
            lines = ["Table 2 differs. These lie outside their tolerance:", *(cell.name for cell in deciding)]
        else:
            lines = ["We cannot tell whether Table 2 is reproduced. These are undecided:"]
            lines += [f"{cell.name}: {_what_would_settle(cell)}" for cell in deciding]
        return "\n".join(["\n  ".join(lines), *self.qualifications])

    def to_json(self) -> dict[str, Any]:
        cells = [cell.to_json() for cell in self.cells]
        return {"reproduced": self.reproduced, "outcome": self.outcome, **asdict(self), "cells": cells}

    def __str__(self) -> str:
        heading = ["Cell", "Seeds", f"{self.split.title()} F1", "Published", "Difference"]
        rows = [[*heading, f"{_CONFIDENCE:.0%} interval", "Tolerance", "Verdict"]]
        for cell in self.cells:
            difference = "-" if cell.difference is None else f"{cell.difference:+.3f}"
            figures = [number(cell.ours), number(cell.published), difference]
            ranges = [span(cell.interval), span(cell.tolerance)]
            rows.append([printable(cell.name), str(cell.seeds), *figures, *ranges, cell.verdict])
        collapses = [
            f"Collapsed to one answer in {cell.name}: {', '.join(f'seed{n}' for n in cell.collapsed_seeds)}."
            for cell in self.cells
            if cell.collapsed_seeds
        ]
        notes = "\n".join(map(printable, [*collapses, *self.notes]))
        return "\n\n".join(filter(None, [align(rows) if self.cells else "", notes, self.conclusion]))


def judge(results: SweepResults, wrong_games: str | None) -> Verdict:
    """Compares each cell, and the mean over cells, with the published value.

    Args:
        results: A sweep over cells of Table 2.
        wrong_games: Why the games are not the paper's, if they are not. No published value is then shown.
    """
    split = results.splits[0] if results.splits else "test"
    cells = [
        _cell(setting, task, scores, compare=split == "test" and not wrong_games)
        for setting in results.settings
        for task, scores in setting.scores.get(split, {}).items()
    ]
    if len(tested := [cell for cell in cells if cell.tolerance and cell.variances]) > 1:
        cells.append(_mean_cell(tested))
    obstacles = [*filter(None, [wrong_games]), *_departures(results.settings)]
    qualifications = []
    if any(not (one.config.uses_video or one.config.blank_cnn) for one in results.settings):
        qualifications.append(
            "This verdict is qualified: the cells without video were trained with blank_cnn=false, "
            "whereas the authors run their CNN on black frames there."
        )
    notes = [*results.notes(), *(f"Warning: {text}" for text in results.warnings())]
    return Verdict(cells, split, obstacles, qualifications, notes, len(results.failures))


def _cell(setting: SettingResult, task: str, scores: Mapping[str, Any], *, compare: bool) -> Cell:
    by_seed, key = scores["by_seed"], (task, setting.config.core, setting.config.inputs)
    constant = _one_answer_scores(scores)
    collapsed = [
        seed
        for seed, score in zip(setting.seeds, by_seed, strict=True)
        if any(math.isclose(score, one) for one in constant)
    ]
    cell = Cell(", ".join(key), len(by_seed), fmean(by_seed), collapsed_seeds=collapsed)
    if not (compare and (paper := TABLE_2.get(key))):
        return cell
    # The authors' standard deviation divides by n, where an estimate of the variance divides by n - 1.
    theirs = (paper.test_margin / _MARGIN_IN_ERRORS) ** 2 * PAPERS_SEEDS / (PAPERS_SEEDS - 1)
    return replace(
        cell,
        published=paper.test,
        tolerance=None if _changes(setting.config) else _tolerance(paper),
        variances=[(variance(by_seed) / len(by_seed), theirs)] if len(by_seed) > 1 else [],
    )


def _tolerance(paper: Published) -> Interval:
    """Returns the tolerated differences. They stop at a score of 0, which the lowest cells would reach."""
    width = _BASE_TOLERANCE + _TOLERATED_MARGINS * paper.test_margin
    return -min(width, paper.test), width


def _mean_cell(cells: Sequence[Cell]) -> Cell:
    """Averages the cells. The mean has a narrow tolerance, since every cell could be a little low."""
    scale = len(cells) ** 2
    return Cell(
        "the mean over cells",
        min(cell.seeds for cell in cells),
        fmean(cell.ours for cell in cells),
        fmean(cell.published or 0 for cell in cells),
        (-_MEAN_TOLERANCE, _MEAN_TOLERANCE),
        variances=[(ours / scale, theirs / scale) for cell in cells for ours, theirs in cell.variances],
    )


def _one_answer_scores(scores: Mapping[str, Any]) -> list[float]:
    """Returns the weighted F1 of giving the same answer to every question, for each answer."""
    if "confusion" not in scores:
        return []
    shares = np.sum(scores["confusion"], 1) / np.sum(scores["confusion"])
    return (2 * shares**2 / (1 + shares)).tolist()


def _what_would_settle(cell: Cell) -> str:
    if cell.collapsed_seeds:
        return "find out why its seeds collapsed, from their learning curves in the report."
    if cell.seeds_to_settle:
        return f"running again with seeds={cell.seeds_to_settle} should settle it."
    return "it lies so near the edge of its tolerance that it would take more runs of the authors' code too."


def changed_settings(configs: Sequence[Config]) -> list[str]:
    """Describes how the runs' settings differ from the paper's."""
    changes = dict.fromkeys(map(_changes, configs))
    return [printable(f"Settings were changed: {change}.") for change in changes if change]


@cache
def _changes(config: Config) -> str:
    return differences(load_config("paper_transformer"), config, but=_FREE)


def _departures(settings: Sequence[SettingResult]) -> Iterator[str]:
    yield from changed_settings([setting.config for setting in settings])
    whole = {
        (*setting.config.task, setting.config.core, setting.config.inputs)
        for setting in settings
        if len(setting.seeds) >= PAPERS_SEEDS and "test" in setting.scores
    }
    if short := TABLE_2.keys() - whole:
        yield f"{len(short)} of the {len(TABLE_2)} cells have fewer than the paper's {PAPERS_SEEDS} seeds."
    elif len(settings) > len(TABLE_2):
        yield "The grid has more settings than Table 2."
