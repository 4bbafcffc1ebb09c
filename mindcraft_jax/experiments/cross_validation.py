"""Cross-validation by game, with the scores pooled over folds."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from etils import epath

from mindcraft_jax.config import Config
from mindcraft_jax.data.prepared import PreparedData, answered_views
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.evaluation.results import CROSSVAL, Evaluation
from mindcraft_jax.evaluation.trained import TrainedModel
from mindcraft_jax.experiments.folds import assign_folds, hold_out, other_folds
from mindcraft_jax.game.types import Game
from mindcraft_jax.metrics.baselines import Fold
from mindcraft_jax.metrics.predictions import Prediction, answered_cases
from mindcraft_jax.metrics.scores import Scores, score
from mindcraft_jax.training.run_folder import RunFolder
from mindcraft_jax.training.trainer import describe_data, train_seeds, with_absolute_paths

_log = logging.getLogger(__name__)


def crossval(
    config: Config,
    data_dir: epath.PathLike,
    workdir: epath.PathLike,
    *,
    seeds: int = 1,
    folds: int | None = None,
) -> Scores:
    """Uses every game, whatever its split. Finished folds are skipped and the rest resumed."""
    config, data, root = with_absolute_paths(config), PreparedData(data_dir), RunFolder(workdir)
    if seeds < 1:
        raise MindCraftError(f"seeds must be at least 1, not {seeds}.")
    games = answered_games(config, data)
    _refuse_a_leak(config, games)
    by_fold = assign_folds(games, folds)
    predictions: list[list[Prediction]] = []
    for seed in range(config.seed, config.seed + seeds):
        predictions.append([])
        for number, scored in by_fold.items():
            _log.info("Seed %d, fold %d: scoring %d of %d games", seed, number, len(scored), len(games))
            folder = RunFolder(root.path / f"seed{seed}" / f"fold{number}")
            _train_fold(replace(config, seed=seed), data, folder, other_folds(by_fold, number))
            predictions[-1] += TrainedModel(folder.path).predict(data.feed(config, scored))
    scores = score(predictions, baseline_folds(config, by_fold))
    Evaluation(CROSSVAL, str(data.path), data.dataset.fingerprint, scores, predictions).save(
        root.evaluations / CROSSVAL
    )
    return scores


def answered_games(config: Config, data: PreparedData) -> list[Game]:
    games = [game for game in data.dataset.games() if answered_views(config, [game])]
    if not games:
        raise MindCraftError(
            f"No game has answers for {', '.join(config.task)} under the {config.protocol} protocol."
        )
    return games


def baseline_folds(config: Config, by_fold: dict[int, list[Game]]) -> list[Fold]:
    """Baselines need no early stopping, so they learn from all the games of the other folds."""

    def cases(games: Sequence[Game]) -> list:
        return answered_cases(answered_views(config, games), config.task)

    return [(cases(other_folds(by_fold, number)), cases(scored)) for number, scored in by_fold.items()]


def _train_fold(config: Config, data: PreparedData, folder: RunFolder, games: list[Game]) -> None:
    training, stopping = hold_out(games, config.seed) if config.early_stopping else (games, [])
    if not folder.is_done(config, describe_data(data, training, stopping)):
        failure = train_seeds(config, {config.seed: folder}, data, training, stopping)[config.seed]
        if failure:
            raise failure


def _refuse_a_leak(config: Config, games: Sequence[Game]) -> None:
    source = config.init_from and RunFolder(config.init_from).record.dataset
    if source and (
        seen := {game.name for game in games} & {*source.training_games, *source.validation_games}
    ):
        raise MindCraftError(
            f"init_from={config.init_from} has seen {len(seen)} of these games, such as {min(seen)}, "
            "so cross-validation would score it on what it was trained on."
        )
