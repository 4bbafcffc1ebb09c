"""Sets up runs on a dataset and hands them to the loop."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from etils import epath

from mindcraft_jax import storage
from mindcraft_jax.config import Config
from mindcraft_jax.data.prepared import PreparedData
from mindcraft_jax.game.types import Game
from mindcraft_jax.models.network import Network
from mindcraft_jax.training import hosts
from mindcraft_jax.training.loop import train_together
from mindcraft_jax.training.run import Run
from mindcraft_jax.training.run_folder import DataRecord, RunFolder, RunRecord

_log = logging.getLogger(__name__)


def train(config: Config, data_dir: epath.PathLike, workdir: epath.PathLike) -> dict[str, Any]:
    """Trains on the dataset's `train` split, or resumes, and gives the run's `result.json`."""
    hosts.join_cluster()
    hosts.warn_of_idle_devices(config.batch_size)
    with hosts.failing_together():
        data, folder = PreparedData(data_dir), RunFolder(workdir)
    splits = data.dataset.games("train"), data.dataset.games("validation")
    (failure,) = train_seeds(config, {config.seed: folder}, data, *splits).values()
    if failure:
        raise failure
    return folder.finished() or {}


def train_seeds(
    config: Config,
    folders: Mapping[int, RunFolder],
    data: PreparedData,
    training_games: Sequence[Game],
    validation_games: Sequence[Game],
) -> dict[int, Exception | None]:
    """Trains the seeds of `folders` in one program, and gives each one's failure, if it had one."""
    config = with_absolute_paths(config)
    Network(config, text_width=1)  # a mistaken model is refused before any text is encoded
    training = data.feed(config, training_games, training=True)
    validation = data.feed(config, validation_games)
    if config.early_stopping and not validation.views:
        _log.warning(
            "No validation game has answers, so all %d epochs run and the last is kept.", config.epochs
        )
    text_width = 0 if training.encoder.vectors is None else training.encoder.vectors.width
    record = describe_data(data, training_games, validation_games)
    runs = [
        Run(folder, RunRecord(replace(config, seed=seed), text_width, record))
        for seed, folder in folders.items()
    ]
    train_together(runs, training, validation)
    return {run.config.seed: run.failure for run in runs}


def describe_data(data: PreparedData, training: Sequence[Game], validation: Sequence[Game]) -> DataRecord:
    dataset = data.dataset
    names = ([game.name for game in games] for games in (training, validation))
    return DataRecord(str(data.path), dataset.fingerprint, dataset.official_split, dataset.simulated, *names)


def with_absolute_paths(config: Config) -> Config:
    """So that a run can be resumed or evaluated from another directory."""
    encoder = Path(config.text_encoder).expanduser()
    return replace(
        config,
        text_encoder=str(encoder.resolve()) if encoder.is_dir() else config.text_encoder,
        init_from=config.init_from and str(storage.absolute(config.init_from)),
    )
