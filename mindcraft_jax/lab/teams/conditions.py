"""Sets the conditions under which teams played side by side."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from mindcraft_jax.lab.teams.games import TeamResults
from mindcraft_jax.tasks.formatting import Column, Table


def differing_conditions(teams: Sequence[TeamResults]) -> list[str]:
    """Returns the titles of the conditions whose values differ among the teams that have them."""
    return [title for title, (first, *rest) in _values(teams).items() if any(one != first for one in rest)]


def condition_text(team: TeamResults, title: str) -> str | None:
    """Returns a team's value of a condition as it is shown, or None if it does not apply."""
    if title not in team.conditions:
        return None if team.has_record else "not known"
    if title.endswith((" prompt", " rules")):
        return f"text {hashlib.sha256(str(team.conditions[title]).encode()).hexdigest()[:6]}"
    return _as_text(team.conditions[title])


def conditions_tables(teams: Sequence[TeamResults]) -> list[Table]:
    """Returns the table of what differs between the teams, and the table of the other conditions."""
    differing = differing_conditions(teams)
    shown = [title for title in differing if title not in ("Player 1", "Player 2")]
    first = Table(
        "teams-conditions",
        "Who played, and what differs between them",
        "Prompts and rules are named by a digest. Each team's `team.json` has their text.",
        [Column("Team"), Column("Deals"), Column("Played by"), *map(Column, shown)],
        [[one.name, one.played, one.players, *(condition_text(one, key) for key in shown)] for one in teams],
        labels=1,
    )
    others = Table(
        "teams-other-conditions",
        "The other conditions",
        "The time limit is in seconds, and the talk budget in words for each seat.",
        [Column("Condition"), *(Column(team.label) for team in teams)],
        [
            [title, *(condition_text(team, title) for team in teams)]
            for title in _values(teams)
            if title not in differing
        ],
        folded=True,
        labels=1,
    )
    return [first, others] if others.rows else [first]


def _values(teams: Sequence[TeamResults]) -> dict[str, list[Any]]:
    titles = dict.fromkeys(title for team in teams for title in team.conditions)
    return {key: [team.conditions[key] for team in teams if key in team.conditions] for key in titles}


def _as_text(value: Any) -> str:
    if isinstance(value, dict):
        value = [f"{key}={json.dumps(one)}" for key, one in sorted(value.items())]
    if isinstance(value, list):
        return "none" if all(one is None for one in value) else ", ".join(map(_as_text, value))
    return "none" if value is None else str(value)
