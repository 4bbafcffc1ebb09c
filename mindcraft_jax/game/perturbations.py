"""Removes or scrambles one input of the games, to see whether a model uses it. The popups stay the same."""

import random
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby

from mindcraft_jax.game.types import Game, Utterance

Perturbation = Callable[[Sequence[Game]], list[Game]]


def _shuffled_chat(game: Game) -> Game:
    """Shuffles the lines between each report and the next, so that no question is shown a later line."""
    reports, rng = sorted(report.second for report in game.reports), random.Random(game.name)
    in_order = sorted(
        (line for line in game.utterances if line.second < game.seconds), key=lambda line: line.second
    )
    lines: list[Utterance] = []
    for _, group in groupby(in_order, lambda line: bisect_left(reports, line.second)):
        some = list(group)
        moved = rng.sample(some, len(some))
        lines += [replace(line, second=place.second) for line, place in zip(moved, some, strict=True)]
    return replace(game, utterances=tuple(lines))


def _other_chat(games: Sequence[Game]) -> list[Game]:
    """Gives each game the chat of the next longer one. The longest gets that of the next shorter one."""
    by_length = sorted(games, key=lambda game: (game.seconds, game.name))
    donors = [*by_length[1:], *by_length[-2:-1]]
    return [replace(game, utterances=donor.utterances) for game, donor in zip(by_length, donors, strict=True)]


PERTURBATIONS: dict[str, Perturbation] = {
    "no-chat": lambda games: [replace(game, utterances=()) for game in games],
    "shuffled-chat": lambda games: list(map(_shuffled_chat, games)),
    "other-chat": _other_chat,
    "no-video": lambda games: [replace(game, videos={}) for game in games],
    "no-plan": lambda games: [replace(game, plan=None) for game in games],
}
