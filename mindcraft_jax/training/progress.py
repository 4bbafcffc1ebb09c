"""How far a run has come: its position in the data, and its early stopping."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from jaxtyping import Int

from mindcraft_jax.config.config import Config
from mindcraft_jax.data.feed import NO_VIEW


@dataclass
class Progress:
    step: int = 0
    """The number of updates so far. Checkpoints store it as `step`."""
    epoch_loss: float = 0.0
    """The sum of the losses of the unfinished epoch."""
    epoch_seconds: float = 0.0
    best_epoch: int = 0
    best_f1: float | None = None
    history: list[dict[str, Any]] = field(default_factory=list)
    """A line of metrics for each finished epoch. Epochs count from 1."""

    @property
    def epochs(self) -> int:
        return len(self.history)

    def end_epoch(self, updates: int, f1_by_task: dict[str, float], early_stopping: bool) -> bool:
        """Records an epoch, and says whether it is the best so far. With no scores, the last is the best."""
        f1 = mean_f1(f1_by_task)
        self.history.append(
            {
                "epoch": self.epochs + 1,
                "step": self.step,
                "loss": self.epoch_loss / updates,
                "validation_f1": f1,
            }
            | {f"validation_f1/{task}": value for task, value in f1_by_task.items()}
            | {"seconds": round(self.epoch_seconds, 3)}
        )
        self.epoch_loss = self.epoch_seconds = 0.0
        improved = not early_stopping or f1 is None or self.best_f1 is None or f1 > self.best_f1
        if improved:
            self.best_epoch, self.best_f1 = self.epochs, f1
        return improved

    def finished(self, config: Config) -> bool:
        # The authors count epochs from 0, and stop once that index is over the minimum.
        stalled = self.epochs - 1 > config.min_epochs and self.epochs - self.best_epoch > config.patience
        return stalled or self.epochs >= config.epochs


def mean_f1(f1_by_task: Mapping[str, float]) -> float | None:
    return sum(f1_by_task.values()) / len(f1_by_task) if f1_by_task else None


def last_epoch(history: Sequence[Mapping[str, Any]], config: Config) -> int | None:
    """Returns the epoch of a run's history after which this config would have stopped, if there is one."""
    replayed = Progress()
    for line in history:
        f1 = line["validation_f1"]
        replayed.end_epoch(1, {} if f1 is None else {"": f1}, config.early_stopping)
        if replayed.finished(config):
            return replayed.epochs
    return None


def epoch_batches(
    views: int, batch_size: int, seed: int, epoch: int, rows: int = 0
) -> Int[np.ndarray, "update view"]:
    """Returns an epoch's batches, each padded to at least `rows`. Only the seed and the epoch order them."""
    order = np.full(math.ceil(views / batch_size) * batch_size, NO_VIEW)
    order[:views] = np.random.RandomState([seed, epoch]).permutation(views)  # NumPy keeps this stream frozen
    return np.pad(
        order.reshape(-1, batch_size), [(0, 0), (0, max(rows - batch_size, 0))], constant_values=NO_VIEW
    )
