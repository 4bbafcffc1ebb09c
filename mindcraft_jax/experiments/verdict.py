"""Says whether a sweep gives the paper's Table 2, cell by cell and as a whole."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from statistics import fmean, variance
from typing import Any

from scipy import stats

from mindcraft_jax.config.config import Config
from mindcraft_jax.config.files import load_config
from mindcraft_jax.experiments.seed_table import SettingResult, SweepResults
from mindcraft_jax.game.formats.fields import printable
from mindcraft_jax.runs.folder import differences
from mindcraft_jax.tasks.intervals import CONFIDENCE, Interval
from mindcraft_jax.tasks.multiple_tests import adjusted
from mindcraft_jax.tasks.published import TABLE_2
from mindcraft_jax.tasks.tables import align, number, span

PAPERS_SEEDS = 10
_LEVEL = round(1 - CONFIDENCE, 9)
_MARGIN_IN_ERRORS = 1.96
"""The paper's margins are this many standard errors, though its caption says 99%."""
_FREE = ("task", "core", "inputs", "seed", "blank_cnn")
"""The grid's axes, and what takes a run no further from the authors' own."""

Variances = Sequence[tuple[float, int]]
"""The squared standard errors that add up to a difference's, each with the number of seeds behind it."""


@dataclass(frozen=True)
class Cell:
    """One cell of Table 2 on the test games, or the mean of them all."""

    name: str
    seeds: int
    ours: float
    published: float | None = None
    """None if the games are not the paper's."""
    interval: Interval | None = None
    """Of ours minus the published value. One seed gives none."""
    p_value: float | None = None
    adjusted_p: float | None = None

    @property
    def difference(self) -> float | None:
        return None if self.published is None else self.ours - self.published

    @property
    def differs(self) -> bool:
        return self.adjusted_p is not None and self.adjusted_p < _LEVEL

    @property
    def verdict(self) -> str:
        if self.difference is None:
            return "not comparable"
        if self.p_value is None:
            return "needs a second seed"
        if self.differs:
            return "higher" if self.difference > 0 else "lower"
        return "explained" if self.p_value >= _LEVEL else "explained, as one of many"


@dataclass(frozen=True)
class Verdict:
    """Prints as a table of the cells, and then a sentence on the whole.

    Attributes:
        cells: Each cell that has scores, and then their mean.
        obstacles: Why this is not the paper's experiment. If there are any, it has no verdict.
        notes: What else has to be known of the runs.
        failed_runs: How many runs failed.
    """

    cells: Sequence[Cell]
    obstacles: Sequence[str]
    notes: Sequence[str] = ()
    failed_runs: int = 0

    @property
    def reproduced(self) -> bool | None:
        """None if the games or the settings are not the paper's, or runs are missing."""
        return None if self.obstacles else not any(cell.differs for cell in self.cells)

    @property
    def conclusion(self) -> str:
        if self.obstacles:
            return "\n  ".join(
                ["No verdict on Table 2, because this is not the paper's experiment:", *self.obstacles]
            )
        if self.reproduced:
            return "Table 2 is reproduced: the intervals explain the difference in every cell and their mean."
        names = "; ".join(cell.name for cell in self.cells if cell.differs)
        return f"Table 2 is not reproduced: the intervals do not explain the difference in {names}."

    def to_json(self) -> dict[str, Any]:
        cells = [
            asdict(cell) | {"difference": cell.difference, "verdict": cell.verdict} for cell in self.cells
        ]
        return {"reproduced": self.reproduced, **asdict(self), "cells": cells}

    def __str__(self) -> str:
        rows = [
            ["Cell", "Seeds", "Test F1", "Published", "Difference", "95% interval", "Adjusted p", "Verdict"]
        ]
        for cell in self.cells:
            difference = "-" if cell.difference is None else f"{cell.difference:+.3f}"
            figures = [*map(number, (cell.ours, cell.published)), difference, span(cell.interval)]
            rows.append(
                [printable(cell.name), str(cell.seeds), *figures, number(cell.adjusted_p), cell.verdict]
            )
        notes = "\n".join(map(printable, self.notes))
        return "\n\n".join(filter(None, [align(rows) if self.cells else "", notes, self.conclusion]))


def judge(results: SweepResults, wrong_games: str | None) -> Verdict:
    """Tests each cell and their mean against the published value, and adjusts for making so many tests.

    Args:
        results: A sweep over cells of Table 2.
        wrong_games: Why the games are not the paper's, if they are not. No published value is then shown.
    """
    cells, variances = [], []
    for setting in results.settings:
        for task, scores in setting.scores.get("test", {}).items():
            by_seed, key = scores["by_seed"], (task, setting.config.core, setting.config.inputs)
            cell, paper = Cell(", ".join(key), len(by_seed), fmean(by_seed)), TABLE_2.get(key)
            if paper and not wrong_games:
                cell = replace(cell, published=paper.test)
                if len(by_seed) > 1:
                    theirs = (paper.test_margin / _MARGIN_IN_ERRORS) ** 2, PAPERS_SEEDS
                    variances += (both := [(variance(by_seed) / len(by_seed), len(by_seed)), theirs])
                    cell = _tested(cell, both)
            cells.append(cell)
    if len(tested := [cell for cell in cells if cell.interval]) > 1:
        means = fmean(cell.ours for cell in tested), fmean(cell.published or 0 for cell in tested)
        mean = Cell("the mean over cells", min(cell.seeds for cell in tested), *means)
        cells.append(_tested(mean, [(part / len(tested) ** 2, seeds) for part, seeds in variances]))
    p_values = adjusted([cell.p_value for cell in cells])
    cells = [replace(cell, adjusted_p=p_value) for cell, p_value in zip(cells, p_values, strict=True)]
    obstacles = [*filter(None, [wrong_games]), *_departures(results.settings)]
    notes = [*results.notes(), *(f"Warning: {text}" for text in results.warnings())]
    return Verdict(cells, obstacles, notes, len(results.failures))


def _tested(cell: Cell, variances: Variances) -> Cell:
    """By Welch's t-test."""
    assert cell.difference is not None
    total = sum(part for part, _ in variances)
    freedom = total**2 / sum(part**2 / (seeds - 1) for part, seeds in variances)
    low, high = stats.t.interval(CONFIDENCE, freedom, cell.difference, total**0.5)
    p_value = 2 * stats.t.sf(abs(cell.difference) / total**0.5, freedom)
    return replace(cell, interval=(float(low), float(high)), p_value=float(p_value))


def changed_settings(configs: Sequence[Config]) -> list[str]:
    """How runs differ from the paper's, in words."""
    papers = load_config("paper_transformer")
    changes = dict.fromkeys(differences(papers, config, but=_FREE) for config in configs)
    return [printable(f"Settings were changed: {change}.") for change in changes if change]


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
