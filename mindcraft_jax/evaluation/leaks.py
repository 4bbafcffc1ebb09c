"""Finds the scored games that a model has seen before. Games are known by their content, not their names."""

from collections.abc import Collection, Mapping, Sequence

from mindcraft_jax.data.dataset import Dataset
from mindcraft_jax.data.splits import RELEASE_NAME
from mindcraft_jax.training.run_folder import Ancestor


def seen_before(games: Collection[str], dataset: Dataset, seen: Mapping[str, str | None]) -> dict[str, str]:
    """Those of the dataset's `games` that are among `seen`, each with its name there."""
    by_digest, met = {digest: name for name, digest in seen.items()}, {}
    for name in sorted(games):
        digest = dataset.content_digests[name]
        # A name of the release means one game, even if another reading of it has changed a line.
        if name in seen and (seen[name] in (None, digest) or RELEASE_NAME.fullmatch(name)):
            met[name] = name
        elif digest in by_digest:
            met[name] = by_digest[digest]
    return met


def leak_warnings(
    scored: Sequence[tuple[Sequence[Ancestor], Collection[str]]], dataset: Dataset, split: str
) -> list[str]:
    """`scored` has each run's lineage, with the names of the games that it was scored on."""
    # By `init_from` folder. The scored runs themselves are under "".
    trained: dict[str, dict[str, str]] = {}
    chose: dict[str, dict[str, str]] = {}
    unknown: dict[str, None] = {}
    for lineage, games in scored:
        for depth, run in enumerate(lineage):
            who = run.path if depth else ""
            if run.trained_on is None:
                unknown[who] = None
            trained.setdefault(who, {}).update(seen_before(games, dataset, run.trained_on or {}))
            chose.setdefault(who, {}).update(seen_before(games, dataset, run.chosen_by))
    total = len({name for _, games in scored for name in games})

    def some(met: Mapping[str, str]) -> str:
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
