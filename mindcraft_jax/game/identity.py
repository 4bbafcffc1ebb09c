"""Which games are copies of each other."""

import hashlib
import json
import unicodedata
from collections.abc import Iterable
from dataclasses import astuple

from mindcraft_jax.game.types import PLAYERS, Game
from mindcraft_jax.game.views import normalise_text
from mindcraft_jax.game.vocabulary import KINDS


def game_digest(game: Game) -> str:
    """A hash of what was said and reported, whatever the name, spacing, capitals, seats, plan or video.

    Runs and exported files store these digests, so they must never change.
    """

    def of_player(player: int) -> str:
        chat = [(line.second, _letters(line.text)) for line in game.utterances if line.player == player]
        reports = [
            (report.second, *(str(part or "") for kind in KINDS for part in astuple(report.belief(kind))))
            for report in game.reports
            if report.player == player
        ]
        return json.dumps([sorted(chat), sorted(reports)])

    content = sorted(map(of_player, PLAYERS))
    if not (game.utterances or game.reports):  # little else tells two such games apart
        content.append(json.dumps([game.seconds, game.plan and list(map(astuple, game.plan.full))]))
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:32]


def copy_groups(games: Iterable[Game]) -> list[list[Game]]:
    """Each game with its copies, in the order given."""
    groups: dict[str, list[Game]] = {}
    for game in games:
        groups.setdefault(game_digest(game), []).append(game)
    return list(groups.values())


def _letters(text: str) -> str:
    return "".join(normalise_text(unicodedata.normalize("NFKC", text)).casefold().split())
