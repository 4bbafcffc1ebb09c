"""What a sweep of the paper's models on the paper's games should take, known before anything is compiled.

It scales the figures of `docs/performance.md`, so it is as rough as they are for another machine.
"""

import math

import humanize

from mindcraft_jax.config.config import Config
from mindcraft_jax.data.feed import bytes_of
from mindcraft_jax.experiments.estimation.assumed_games import MEAN_STEPS, TRAINING_GAMES, VALIDATION_GAMES
from mindcraft_jax.experiments.estimation.estimate import fewest_epochs
from mindcraft_jax.experiments.grid import Grid
from mindcraft_jax.game.types import CAMERAS, FRAME_SHAPE, PLAYERS
from mindcraft_jax.models.network import Network

# By whether the core is recurrent, and whether the CNN runs.
_CPU_STEPS_A_SECOND = {(False, False): 14989, (False, True): 630, (True, False): 1917, (True, True): 419}
_H100_SECONDS_AN_UPDATE = {(False, False): 2e-4, (False, True): 2e-3, (True, False): 5e-3, (True, True): 7e-3}
_TEXT_WIDTH, _BERT_BYTES = 1024, 1.35e9
_COPIES_OF_WEIGHTS = 6
"""The best weights twice, and the last with their carried gradient and Adam's two moments."""


def forecast(grid: Grid) -> str:
    """A few sentences for the user."""
    configs, seeds = [setting.config for setting in grid.settings], len(grid.seeds)
    updates = [(_kind(config), seeds * _fewest_updates(config)) for config in configs]
    on_cpu = sum(count * MEAN_STEPS / _CPU_STEPS_A_SECOND[kind] for kind, count in updates)
    on_gpu = sum(count * _H100_SECONDS_AN_UPDATE[kind] for kind, count in updates)
    weights = sum(bytes_of(Network(config, _TEXT_WIDTH).shapes) for config in configs)
    frames = (TRAINING_GAMES + 2 * VALIDATION_GAMES) * MEAN_STEPS * len(CAMERAS) * math.prod(FRAME_SHAPE)
    runs, dataset, bert = map(
        humanize.naturalsize, (seeds * _COPIES_OF_WEIGHTS * weights, frames, _BERT_BYTES)
    )
    return (
        f"Runs to train: {len(configs) * seeds}.\n"
        f"Time, at the paper's model size: at least {duration(on_cpu)} on two CPU cores, or "
        f"{duration(on_gpu)} on one H100, which is its compiler's estimate. Compiling comes on top.\n"
        f"Disk: {runs} for the runs, up to {dataset} for the dataset, and {bert} for BERT. "
        "The download comes on top, and its size is not known to us."
    )


def duration(seconds: float) -> str:
    units = {"days": 86400, "hours": 3600, "minutes": 60}
    name = next((name for name, length in units.items() if seconds >= 2 * length), "seconds")
    return f"{seconds / units.get(name, 1):.{name != 'seconds':d}f} {name}"


def _kind(config: Config) -> tuple[bool, bool]:
    return config.core != "transformer", config.uses_video or config.blank_cnn


def _fewest_updates(config: Config) -> int:
    return len(PLAYERS) * (config.train_games or TRAINING_GAMES) * fewest_epochs(config, validated=True)
