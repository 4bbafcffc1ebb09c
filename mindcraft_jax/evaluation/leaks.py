"""Finds the scored games that a model has seen before. Games are known by their content, not their names."""

from collections.abc import Iterable, Mapping, Sequence

from mindcraft_jax.data.records import exact_digest
from mindcraft_jax.data.splits import RELEASE_NAME
from mindcraft_jax.game.identity import game_digest
from mindcraft_jax.game.types import Game
from mindcraft_jax.training.run_folder import Ancestor


def seen_before(games: Iterable[Game], seen: Mapping[str, str | None]) -> dict[str, str]:
    """The names of those games that are among `seen`, each with its name there."""
    by_digest, met = {digest: name for name, digest in seen.items()}, {}
    for game in games if seen else ():
        name, digests = game.name, (game_digest(game), exact_digest(game))
        # A name of the release means one game, even if another reading of it has changed a line.
        if name in seen and (seen[name] in (None, *digests) or RELEASE_NAME.fullmatch(name)):
            met[name] = name
        elif original := next((by_digest[one] for one in digests if one in by_digest), None):
            met[name] = original
    return met


def leak_warnings(
    scored: Sequence[tuple[Sequence[Ancestor], Sequence[Game]]], split: str | None
) -> list[str]:
    """`scored` has each run's lineage, with the games that it was scored on. With no split, that is one."""
    # By `init_from` folder. The scored runs themselves are under "".
    trained: dict[str, dict[str, str]] = {}
    chose: dict[str, dict[str, str]] = {}
    unknown: dict[str, None] = {}
    for lineage, games in scored:
        for depth, run in enumerate(lineage):
            who = run.path if depth else ""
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
        return f"the init_from ancestor {who}" if who else "the model"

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
