"""Finds the games that are copies of each other, or were played on the same deal."""

import hashlib
import json
import unicodedata
from collections.abc import Hashable, Iterable
from dataclasses import astuple

from mindcraft_jax.game.types import OUR_WORLD, PLAYERS, Game
from mindcraft_jax.game.views import normalise_text
from mindcraft_jax.game.vocabulary import KINDS


def game_digest(game: Game) -> str:
    """Hashes what was said and reported, whatever the name, spacing, capitals, seats, plan or video.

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
    """Groups each game with its copies, in the order given."""
    groups: dict[str, list[Game]] = {}
    for game in games:
        groups.setdefault(game_digest(game), []).append(game)
    return list(groups.values())


def deal_key(game: Game) -> Hashable:
    """Returns a key that is equal for games that our generators dealt the same recipes, whoever played.

    A seed gives every team the same recipes and popups, so one team's game tells much about another's. Any
    other game has a key of its own.
    """
    dealt = game.simulated or game.played_in == OUR_WORLD
    return frozenset(game.plan.full) if game.plan and dealt else game.name


def related_groups(games: Iterable[Game]) -> list[list[Game]]:
    """Groups the games that must share a fold: copies, and games of one deal. The order is kept."""
    groups: list[list[Game]] = []
    place_of: dict[Hashable, int] = {}
    for copies in copy_groups(games):
        deals = set(map(deal_key, copies))
        place, *others = sorted({place_of[deal] for deal in deals & place_of.keys()}) or [len(groups)]
        groups.append([])
        for other in others:  # Copies with different plans join their deals.
            copies, groups[other] = groups[other] + copies, []
        groups[place] += copies
        place_of |= dict.fromkeys(map(deal_key, copies), place)
    return list(filter(None, groups))


def _letters(text: str) -> str:
    return "".join(normalise_text(unicodedata.normalize("NFKC", text)).casefold().split())
