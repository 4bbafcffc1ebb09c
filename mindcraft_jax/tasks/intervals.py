"""The statistics have moved to `statistics.py`."""

from mindcraft_jax.tasks.predictions import tallies_by_game
from mindcraft_jax.tasks.statistics import CONFIDENCE, FEWEST_GAMES, RESAMPLES, Interval, paired_difference

__all__ = ["CONFIDENCE", "FEWEST_GAMES", "RESAMPLES", "Interval", "paired_difference", "tallies_by_game"]
