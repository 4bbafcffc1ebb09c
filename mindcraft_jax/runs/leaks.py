"""Finds the scored games that a model has seen before. Games are known by their content, not their names."""

from collections.abc import Mapping, Sequence

from mindcraft_jax.game.types import Game
from mindcraft_jax.runs.ancestry import seen_before
from mindcraft_jax.runs.folder import Ancestor


def leak_warnings(
    scored: Sequence[tuple[Sequence[Ancestor], Sequence[Game]]], split: str | None
) -> list[str]:
    """Returns warnings about scored games that trained a model or chose its checkpoint.

    `scored` has each run's lineage, with the games that it was scored on. If `split` is None, the warnings
    speak of a single game.
    """
    # By ancestor. The scored runs themselves are under "".
    trained: dict[str, dict[str, str]] = {}
    chose: dict[str, dict[str, str]] = {}
    unknown: dict[str, None] = {}
    for lineage, games in scored:
        for depth, run in enumerate(lineage):
            who = f"the {run.role} {run.path}" if depth else ""
            if run.trained_on is None:
                unknown[who] = None
            trained.setdefault(who, {}).update(seen_before(games, run.trained_on or {}))
            chose.setdefault(who, {}).update(seen_before(games, run.chosen_by))
    total = len({game.name for _, games in scored for game in games})

    def some(met: Mapping[str, str]) -> str:
        if split is None:
            return "this game"
        name, original = min(met.items(), key=lambda pair: (pair[0] == pair[1], pair))
        copy = f", a copy of {original}" if original != name else ""
        return f"{len(met)} of the {total} {split} games (such as {name}{copy})"

    def model(who: str) -> str:
        return who or "the model"

    return [
        *(
            f"The scores are too high: {model(who)} was trained on {some(met)}."
            for who, met in trained.items()
            if met
        ),
        *(
            f"The scores are optimistic: {some(met)} chose the checkpoint of {model(who)}."
            for who, met in chose.items()
            if met
        ),
        *(
            f"The training games of {model(who)} are unknown, and may be among those scored: "
            f"its weights were imported{', or its folder is gone' * bool(who)}."
            for who in unknown
        ),
    ]
