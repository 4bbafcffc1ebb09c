"""Several corpora side by side, each taken as one team's games."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import Any

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.formats.options import ReadOptions
from mindcraft_jax.game.formats.origin import NOT_MINECRAFT_NOTE, team_in_words
from mindcraft_jax.game.types import OUR_WORLD
from mindcraft_jax.lab.teams.games import BELIEFS, PLAY, TeamGame, read_team
from mindcraft_jax.reports.corpus import statistics
from mindcraft_jax.reports.corpus.overview import few_games_notes
from mindcraft_jax.reports.corpus.statistics import Rate
from mindcraft_jax.reports.pages.document import (
    Column,
    Document,
    Part,
    Table,
    count_column,
    counted,
    interval_column,
    p_column,
    score_column,
)

Teams = Mapping[str, Sequence[TeamGame]]
Measure = Callable[[TeamGame], list[float]]

_MEASURES = PLAY | BELIEFS


def teams_document(paths: Sequence[str | os.PathLike[str]], options: ReadOptions) -> Document:
    """The comparison of the corpora at `paths`, read with `options`. Differences are from the first."""
    teams = {name: read_team(path, options) for name, path in zip(_names(paths), paths, strict=True)}
    games = [one.game for team in teams.values() for one in team]
    sections: dict[str, list[Part]] = {
        "Teams": [_play_table(teams), _beliefs_table(teams), _intervals(teams)],
        "Differences": [_differences(teams)],
    }
    notes = list(few_games_notes(min(map(len, teams.values()))))
    for name, team in teams.items():
        if lacking := sum(one.recording is None for one in team):
            notes.append(
                f"{name}: there is no truth file for {counted(lacking, 'game')}, so the goal, the time and "
                "who was right leave those out."
            )
        if warned := sum(bool(one.game.warnings) for one in team):
            notes.append(
                f"{name}: the readers warned of {counted(warned, 'game')}. `mindcraft check` says why."
            )
    return Document(
        "teams",
        ", ".join(teams),
        [("Teams", str(len(teams))), ("Games", f"{len(games):,}")],
        any(game.simulated for game in games),
        sections,
        notes=notes,
        warnings=[NOT_MINECRAFT_NOTE] if any(game.played_in == OUR_WORLD for game in games) else [],
    )


def _names(paths: Sequence[str | os.PathLike[str]]) -> list[str]:
    """Each path's last parts, with as many as it takes to tell them apart."""
    parts = [Path(path).resolve().parts for path in paths]
    if len(set(parts)) < len(parts) or not parts:
        raise MindCraftError("Give each team's games once.")
    depth = next(depth for depth in range(1, 1000) if len({one[-depth:] for one in parts}) == len(parts))
    return [str(Path(*one[-depth:])) for one in parts]


def _rate(team: Sequence[TeamGame], measure: Measure) -> Rate:
    return statistics.rate_of(list(map(measure, team)))


def _players(team: Sequence[TeamGame]) -> str:
    unrecorded = {True: "scripts", False: "not recorded"}
    counts = Counter(
        team_in_words(one.game.played_by) if one.game.played_by else unrecorded[one.game.simulated]
        for one in team
    )
    return "; ".join(who if len(counts) == 1 else f"{who} ({count})" for who, count in counts.most_common())


def _play_table(teams: Teams) -> Table:
    rows = []
    for name, team in teams.items():
        requests = [one.count("requests") for one in team if one.count("requests")]
        bad = sum(one.count("bad_replies") for one in team)
        figures = [statistics.pooled(_rate(team, measure)) for measure in PLAY.values()]
        costs = [median(requests), bad / sum(requests)] if requests else [None, None]
        rows.append([name, len(team), *figures, *costs, _players(team)])
    reached, *others = PLAY
    columns = [
        *(Column("Team"), count_column("Games"), score_column(reached)),
        *(Column(title, "{:,.1f}".format) for title in (*others, "Median requests")),
        *(score_column("Bad replies"), Column("Played by")),
    ]
    caption = (
        "Seconds are the mean over the games that reached the goal. Lines and requests are both seats' in a "
        "game, and bad replies a share of the requests."
    )
    return Table("teams", "How the teams played", caption, columns, rows)


def _beliefs_table(teams: Teams) -> Table:
    rows = [
        [title, *(statistics.pooled(_rate(team, measure)) for team in teams.values())]
        for title, measure in BELIEFS.items()
    ]
    caption = (
        "Agreement is the share of questions to which both seats gave the same answer. Right is the share of "
        "a seat's answers about its partner that the truth file bears out; MAYBE is never right."
    )
    return Table(
        "teams-beliefs", "What they believed", caption, [Column("Measure"), *map(score_column, teams)], rows
    )


def _intervals(teams: Teams) -> Table:
    rows = [
        [title, name, rate[:, 1].sum(), statistics.pooled(rate), statistics.pooled_interval(rate)]
        for title, measure in _MEASURES.items()
        for name, team in teams.items()
        if (rate := _rate(team, measure))[:, 1].any()
    ]
    columns = [
        Column("Measure"),
        Column("Team"),
        count_column("Count"),
        score_column("Mean"),
        interval_column(),
    ]
    caption = "The count is of games, or of answers."
    return Table("teams-intervals", "Each figure with its interval", caption, columns, rows, folded=True)


def _differences(teams: Teams) -> Table:
    (first, base), *others = teams.items()
    rows = [
        [title, name, *cells]
        for title, measure in _MEASURES.items()
        for name, team in others
        if (cells := _difference(team, base, measure))[0] is not None
    ]
    columns = [
        *(Column("Measure"), Column("Team"), Column("Difference", "{:+,.3f}".format)),
        *(count_column("Paired deals"), interval_column("95% over deals"), p_column("Unpaired p")),
    ]
    caption = (
        f"Each team minus {first}. Where two teams played the same deals, the difference is over those on "
        "which both have a value, so that of the seconds is over the deals that both finished. Otherwise p "
        "is from a permutation test over games. Nothing is corrected for the number of comparisons."
    )
    return Table("teams-differences", "Differences between teams", caption, columns, rows)


def _difference(team: Sequence[TeamGame], base: Sequence[TeamGame], measure: Measure) -> list[Any]:
    """It is paired if the teams share most of the deals of the one that played fewer."""
    ours, theirs = _by_deal(team, measure), _by_deal(base, measure)
    shared = [deal for deal in ours if deal in theirs]
    if 2 * len(shared) <= min(len(ours), len(theirs)):
        rates = _rate(team, measure), _rate(base, measure)
        return [statistics.difference(*rates), None, None, statistics.p_between_games(*rates)]
    both = [deal for deal in shared if ours[deal] and theirs[deal]]
    paired = [statistics.rate_of([values[deal] for deal in both]) for values in (ours, theirs)]
    return [statistics.difference(*paired), len(both), statistics.difference_within_games(*paired), None]


def _by_deal(team: Sequence[TeamGame], measure: Measure) -> dict[object, list[float]]:
    values: dict[object, list[float]] = defaultdict(list)
    for one in team:
        values[one.deal] += measure(one)
    return values
