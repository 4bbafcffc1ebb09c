"""Forecasts the time and disk that runs of the paper's models take, before anything is compiled.

It scales the figures of `docs/performance.md`, so it is as rough as they are for another machine. It starts
none of JAX's backends, because a Ray driver must leave the devices to its workers.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from humanize import naturalsize

from mindcraft_jax.config.config import Config
from mindcraft_jax.data.feed import bytes_of
from mindcraft_jax.experiments.estimation.assumed_games import MEAN_STEPS, TRAINING_GAMES, VALIDATION_GAMES
from mindcraft_jax.experiments.estimation.estimate import fewest_epochs
from mindcraft_jax.game.types import CAMERAS, FRAME_SHAPE, PLAYERS, Game
from mindcraft_jax.models.network import Network

DAY = 86400
# By whether the core is recurrent, and whether the CNN runs. They are for the default width.
_CPU_STEPS_A_SECOND = {(False, False): 16340, (False, True): 728, (True, False): 2046, (True, True): 527}
_H100_SECONDS_AN_UPDATE = {(False, False): 2e-4, (False, True): 2e-3, (True, False): 5e-3, (True, True): 7e-3}
_TEXT_WIDTH, _BERT_BYTES = 1024, 1.35e9
_PAPERS_GAMES = TRAINING_GAMES + 2 * VALIDATION_GAMES
_COPIES_OF_WEIGHTS = 6
"""A run stores its best weights twice, and its last with their carried gradient and Adam's two moments."""


@dataclass(frozen=True)
class Forecast:
    """What the runs that are left should take. It prints as a few sentences."""

    runs: int
    cpu_seconds: float
    h100_seconds: float
    disk_bytes: Mapping[str, float]
    """By what takes the space."""

    def __str__(self) -> str:
        disk = ", ".join(f"{naturalsize(size)} for {what}" for what, size in self.disk_bytes.items() if size)
        return (
            f"Runs to train: {self.runs}.\n"
            f"Time, if each stops as early as it may: about {duration(self.cpu_seconds)} on two CPU cores, "
            f"or {duration(self.h100_seconds)} on one H100 by its compiler's estimate, plus compiling.\n"
            f"Disk: up to {disk}. Any other download comes on top."
        )


def forecast(runs: Mapping[Config, int], games: Sequence[Game] | None, *, builds: bool) -> Forecast:
    """Adds up the work of some runs.

    Args:
        runs: How many runs each config has.
        games: The games of all splits. If they are not at hand yet, the paper's lengths are assumed.
        builds: Whether the dataset has yet to be built.
    """
    lengths = [game.seconds for game in games] if games else [MEAN_STEPS] * _PAPERS_GAMES
    training_games = len(lengths) * TRAINING_GAMES / _PAPERS_GAMES
    on_cpu = on_h100 = weights = 0.0
    for config, count in runs.items():
        views = count * len(PLAYERS) * (config.train_games or training_games)
        steps = views * fmean(lengths) * fewest_epochs(config, validated=True)
        on_cpu += steps * _cpu_seconds_a_step(config)
        on_h100 += steps / MEAN_STEPS * _H100_SECONDS_AN_UPDATE[_kind(config)]
        weights += count * bytes_of(Network(config, _TEXT_WIDTH, "cpu").shapes)
    uses_bert = any(config.uses_dialogue and config.text_encoder == Config.text_encoder for config in runs)
    disk = {
        "the runs": _COPIES_OF_WEIGHTS * weights,
        "the dataset": builds * sum(lengths) * len(CAMERAS) * math.prod(FRAME_SHAPE),
        "BERT": uses_bert * _BERT_BYTES,
    }
    return Forecast(sum(runs.values()), on_cpu, on_h100, disk)


def duration(seconds: float) -> str:
    """Writes a length of time in the largest unit of which it has two."""
    units = {"days": DAY, "hours": 3600, "minutes": 60}
    name = next((name for name, length in units.items() if seconds >= 2 * length), "seconds")
    return f"{seconds / units.get(name, 1):.{name != 'seconds':d}f} {name}"


def _kind(config: Config) -> tuple[bool, bool]:
    runs_cnn = (config.uses_video or config.blank_cnn) and not config.names_frame_model
    return config.core != "transformer", runs_cnn


def _cpu_seconds_a_step(config: Config) -> float:
    """Scales the core's share of the measured time by the square of its width. The CNN's share is fixed."""
    recurrent, runs_cnn = _kind(config)
    core = 1 / _CPU_STEPS_A_SECOND[recurrent, False]
    cnn = 1 / _CPU_STEPS_A_SECOND[recurrent, runs_cnn] - core
    return core * (config.width / Config.width) ** 2 + cnn
