"""Builds the page that compares several teams."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.formats.options import ReadOptions
from mindcraft_jax.game.formats.origin import NOT_MINECRAFT_NOTE
from mindcraft_jax.game.types import OUR_WORLD
from mindcraft_jax.lab.teams.conditions import conditions_tables
from mindcraft_jax.lab.teams.differences import compare_pairs, differences_table, verdicts
from mindcraft_jax.lab.teams.games import TeamResults, read_team
from mindcraft_jax.lab.teams.measures import AGAINST_PARTNER, AGAINST_TRUTH, GOAL, LINES, SECONDS
from mindcraft_jax.lab.teams.record import OLDER_GAMES
from mindcraft_jax.lab.teams.tables import belief_tables, endings_table, play_table
from mindcraft_jax.reports.corpus.overview import few_games_notes
from mindcraft_jax.reports.pages.document import Document, LeftOut, Part, counted


def teams_document(paths: Sequence[str | os.PathLike[str]], options: ReadOptions) -> Document:
    """Compares the teams whose games are at `paths`, which are read with `options`."""
    teams = [read_team(path, name, options) for name, path in zip(_names(paths), paths, strict=True)]
    games = [game for team in teams for game in team.games]
    deciding = compare_pairs(teams, [GOAL, SECONDS])
    others = compare_pairs(teams, [LINES, *(one.above_chance for one in AGAINST_TRUTH + AGAINST_PARTNER)])
    differences: list[Part] = [
        LeftOut(
            f"the differences from {team.label}", "They would rest on the games that happened to survive."
        )
        for team in teams
        if team.missing
    ]
    if deciding:
        differences += [
            differences_table(
                "teams-differences", "Differences in the goal and the time", deciding, teams, folded=False
            ),
            differences_table(
                "teams-other-differences", "Differences in talk and beliefs", others, teams, folded=True
            ),
        ]
    return Document(
        "teams",
        ", ".join(team.label for team in teams),
        [(team.name, f"{team.players}, on {team.played} deals") for team in teams],
        any(game.simulated for game in games),
        {
            "Conditions": [*conditions_tables(teams)],
            "Play": [endings_table(teams), play_table(teams)],
            "Differences": differences,
            "Beliefs": [*belief_tables(teams)],
        },
        notes=[
            *few_games_notes(min(len(team.deals) for team in teams)),
            *(note for team in teams for note in _notes(team)),
        ],
        warnings=[NOT_MINECRAFT_NOTE] if any(game.played_in == OUR_WORLD for game in games) else [],
        verdicts=verdicts(teams, deciding),
    )


def _notes(team: TeamResults) -> Iterator[str]:
    unrecorded = not team.has_record and any(deal.count("requests") for deal in team.deals.values())
    if unrecorded:
        yield f"{team.label}: its prompts, parameters and request caps are not known."
    if unrecorded or OLDER_GAMES in team.conditions:
        yield (
            f"{team.label} has games from an earlier release, which counted a request cap as giving up, and "
            "a server's refusal as the model's bad reply. For a fair result, play it again in a new folder."
        )
    if absent := len(team.deals) - team.missing - len(team.games):
        yield f"{team.label}: the files of {counted(absent, 'game')} are absent, so only their endings count."
    if lacking := sum(bool(deal.game and not deal.recording) for deal in team.deals.values()):
        yield (
            f"{team.label}: there is no truth file for {counted(lacking, 'game')}, so the time and who was "
            "right leave those out."
        )
    if warned := sum(bool(game.warnings) for game in team.games):
        yield f"{team.label}: the readers warned of {counted(warned, 'game')}. `mindcraft check` says why."


def _names(paths: Sequence[str | os.PathLike[str]]) -> list[str]:
    """Returns each path's last parts, with as many as it takes to tell them apart."""
    parts = [Path(path).resolve().parts for path in paths]
    if len(set(parts)) < len(parts) or not parts:
        raise MindCraftError("Give each team's games once.")
    depth = next(depth for depth in range(1, 1000) if len({one[-depth:] for one in parts}) == len(parts))
    return [str(Path(*one[-depth:])) for one in parts]
