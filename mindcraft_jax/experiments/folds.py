"""Divides games into folds, and a fold's training games into those that train and those that stop it."""

import hashlib
from collections.abc import Sequence

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.types import Game

DEFAULT_FOLDS = 5
_HELD_OUT_ONE_IN = 5


def assign_folds(games: Sequence[Game], count: int | None = None) -> dict[int, list[Game]]:
    """The games' own folds if they have them; else `count` folds that depend on the games alone."""
    unassigned = [game.name for game in games if game.fold is None]
    if len(unassigned) < len(games):
        if unassigned:
            raise MindCraftError(
                f"Some games have a `fold` and {len(unassigned)} do not, such as {unassigned[0]}."
            )
        numbers = sorted({game.fold for game in games if game.fold is not None})
        if count not in (None, len(numbers)):
            raise MindCraftError(f"The games fix {len(numbers)} folds, so folds={count} cannot be used.")
        folds = {number: [game for game in games if game.fold == number] for number in numbers}
    else:
        count = count or DEFAULT_FOLDS
        if count > len(games):
            raise MindCraftError(
                f"{count} folds need as many games with answers, and there are {len(games)}."
            )
        dealt = sorted(_shuffled(games, "folds"), key=lambda game: len(game.reports))
        folds = {number: dealt[number::count] for number in range(count)}
    if len(folds) < 2:
        raise MindCraftError("Cross-validation needs at least two folds.")
    return folds


def other_folds(folds: dict[int, list[Game]], scored: int) -> list[Game]:
    return [game for number, games in folds.items() if number != scored for game in games]


def hold_out(games: Sequence[Game], seed: int) -> tuple[list[Game], list[Game]]:
    """Games to train on, and a fifth to stop on."""
    shuffled = _shuffled(games, f"seed {seed}")
    held = min(max(len(games) // _HELD_OUT_ONE_IN, 1), len(games) - 1)
    return shuffled[held:], shuffled[:held]


def _shuffled(games: Sequence[Game], salt: str) -> list[Game]:
    return sorted(games, key=lambda game: hashlib.sha256(f"{salt} {game.name}".encode()).digest())
