"""The paper's Table 1: games by whether the players shared their skills and their knowledge."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mindcraft_jax.game.types import Game
from mindcraft_jax.game.vocabulary import KINDS
from mindcraft_jax.reports.corpus.agreement import agreement_rate
from mindcraft_jax.reports.pages.document import LeftOut, Part, counted
from mindcraft_jax.tasks import statistics
from mindcraft_jax.tasks.formatting import Column, Table, count_column, p_column, score_column
from mindcraft_jax.tasks.statistics import Rate
from mindcraft_jax.tasks.tables import task_title

_TITLE = "Table 1. Games by skills and knowledge"
_PILOT = "saved_logs"
_WORDS = ("Shared", "Disparate")
_BOTH_SHARED = ("Shared", "Shared")
_KEY_COLUMNS = (Column("Skills"), Column("Knowledge"))

Groups = Mapping[tuple[str, str], Sequence[Game]]
"""By skills, then knowledge."""


def configuration_parts(games: Sequence[Game]) -> list[Part]:
    planned = [game for game in games if game.plan]
    if not planned:
        return [LeftOut(_TITLE, "A game's configuration is read from its plan, and no game has one.")]
    pilot = [game for game in planned if game.collection == _PILOT]
    if pilot:
        chosen = f"As in the paper, only the pilot study: the {counted(len(pilot), 'game')} in {_PILOT}."
    else:
        chosen = f"The {counted(len(planned), 'game')} with a plan."
    groups = _groups(pilot or planned)
    return [_table(groups, chosen), _tests(groups)]


def _groups(games: Sequence[Game]) -> Groups:
    groups: dict[tuple[str, str], list[Game]] = {(first, second): [] for first in _WORDS for second in _WORDS}
    for game in games:
        if game.plan:
            groups[_WORDS[game.plan.disparate_skills], _WORDS[game.plan.disparate_knowledge]].append(game)
    return {key: some for key, some in groups.items() if some}


def _measures(games: Sequence[Game]) -> dict[str, Rate]:
    return {
        "Utterances": statistics.rate_of([[len(game.utterances)] for game in games]),
        "Minutes": statistics.rate_of([[game.seconds / 60] for game in games]),
        **{f"Agreement: {task_title(kind).lower()}": agreement_rate(games, kind) for kind in KINDS},
    }


def _table(groups: Groups, chosen: str) -> Table:
    rows = []
    for key, games in groups.items():
        utterances, minutes, *agreements = _measures(games).values()
        spreads = [*_spread(utterances[:, 0]), *_spread(minutes[:, 0])]
        pairs = int(agreements[0][:, 1].sum())
        rows.append([*key, len(games), *spreads, pairs, *map(statistics.pooled, agreements)])
    columns = [
        *_KEY_COLUMNS,
        count_column("Games"),
        *(Column(f"Utterances {part}", "{:.1f}".format) for part in ("mean", "SD")),
        *(count_column(f"Utterances {part}") for part in ("min", "max")),
        *(Column(f"Minutes {part}", "{:.1f}".format) for part in ("mean", "SD", "min", "max")),
        count_column("Pairs"),
        *(score_column(f"Agreement: {task_title(kind).lower()}") for kind in KINDS),
    ]
    caption = f"{chosen} Agreement is counted over pairs of reports. SD is the sample standard deviation."
    return Table("table1", _TITLE, caption, columns, rows)


def _spread(values: np.ndarray) -> list[float | None]:
    deviation = float(values.std(ddof=1)) if len(values) > 1 else None
    return [float(values.mean()), deviation, float(values.min()), float(values.max())]


def _tests(groups: Groups) -> Part:
    tested = {key: _measures(games) for key, games in groups.items() if len(games) > 1}
    control = tested.pop(_BOTH_SHARED, None)
    if not control or not tested:
        reason = "It takes at least two games with both shared, and two of another configuration."
        return LeftOut("Significance tests", reason)
    rows: list[list[Any]] = [
        [name, *key, compared["difference"], compared["p_value"]]
        for name, base in control.items()
        for key, rates in tested.items()
        if base[:, 1].any() and (compared := statistics.rate_difference(rates[name], base, paired=False))
    ]
    p_values = statistics.adjusted([row[-1] for row in rows])
    columns = [Column("Measure"), *_KEY_COLUMNS, Column("Difference", "{:+.3f}".format)]
    caption = (
        "Each configuration minus the games with both shared. p is from a two-sided permutation test that "
        "moves whole games; the adjustment is Benjamini and Hochberg's, over this table. Logs do not say who "
        "played, so games by the same two people count as independent."
    )
    return Table(
        "table1-tests",
        "Does a disparity change the game?",
        caption,
        [*columns, *map(p_column, ("p", "Adjusted p"))],
        [[*row, p_value] for row, p_value in zip(rows, p_values, strict=True)],
    )
