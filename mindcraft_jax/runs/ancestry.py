"""Which games have shaped a run's weights, through `init_from` and `beliefs` too. Imports no JAX."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from mindcraft_jax.config.config import Config
from mindcraft_jax.data.dataset import Dataset
from mindcraft_jax.data.records import exact_digest
from mindcraft_jax.data.release import released_games
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.identity import game_digest
from mindcraft_jax.game.types import Game
from mindcraft_jax.runs.folder import Ancestor, RunFolder
from mindcraft_jax.runs.migration import current_digests


def lineage(folder: RunFolder, dataset: Dataset | None = None, _later: Sequence[str] = ()) -> list[Ancestor]:
    """Returns the run itself, then its ancestors. `dataset` may be the one that any of them trained on."""
    record, path = folder.record, str(folder.path)
    if record.dataset is None:
        exported, *earlier = record.ancestors or [Ancestor(path, None, {})]
        return [replace(exported, path=path), *earlier]
    digests = (
        current_digests(record.dataset.path, record.dataset.fingerprint, dataset) or record.dataset.digests
    )
    chosen_by = record.dataset.validation_games if record.chooses_checkpoint else ()
    itself = Ancestor(
        path,
        {name: digests.get(name) for name in record.dataset.training_games},
        {name: digests.get(name) for name in chosen_by},
    )
    return [itself, *(record.ancestors or ancestors_of(record.config, dataset, (*_later, path)))]


def ancestors_of(
    config: Config, dataset: Dataset | None = None, _later: Sequence[str] = ()
) -> list[Ancestor]:
    """Reads the config's belief runs and its chain of `init_from` from their folders, as they are now."""
    believed = [
        replace(one, role="belief run")
        for run in belief_runs(config.belief_run)
        for one in lineage(run, dataset, _later)
    ]
    if not config.init_from:
        return believed
    parent = RunFolder(config.init_from)
    if str(parent.path) in _later or not parent.holds_a_run():
        return [Ancestor(str(parent.path), None, {}), *believed]
    return [*lineage(parent, dataset, _later), *believed]


def belief_runs(folder: str) -> list[RunFolder]:
    """Returns the run in the folder that `beliefs` names, or the first seed's folds of a cross-validation."""
    if not folder:
        return []
    if (home := RunFolder(folder)).holds_a_run():
        return [home]
    folds = home.runs_in("seed", "fold").values()
    first = min((run.record.config.seed for run in folds), default=None)
    return [run for run in folds if run.record.config.seed == first]


def refuse_leaked_beliefs(
    config: Config, dataset: Dataset, training: Iterable[Game], validation: Iterable[Game]
) -> None:
    """Refuses a belief run that has seen games which the plan model holds out."""
    trained_on, validated_on = ({game.name for game in games} for games in (training, validation))
    held_out = [game for game in dataset.games() if game.name not in trained_on]
    scored = [game for game in held_out if game.name not in validated_on]
    for run in (one for folder in belief_runs(config.belief_run) for one in lineage(folder, dataset)):
        if seen := seen_before(held_out, run.trained_on or {}) | seen_before(scored, run.chosen_by):
            raise MindCraftError(
                f"The belief run {run.path} has seen {len(seen)} of the games that this run holds out, "
                f"such as {min(seen)}. Train it on this run's training games, or on other games."
            )


def seen_before(games: Iterable[Game], seen: Mapping[str, str | None]) -> dict[str, str]:
    """Maps the name of each game that is among `seen` to its name there, which differs for a copy."""
    by_digest, met = {digest: name for name, digest in seen.items()}, {}
    for game in games if seen else ():
        name, digests = game.name, (game_digest(game), exact_digest(game))
        # A name of the release means one game, even if another reading of it has changed a line.
        if name in seen and (seen[name] in (None, *digests) or name in released_games()):
            met[name] = name
        elif original := next((by_digest[one] for one in digests if one in by_digest), None):
            met[name] = original
    return met
