"""Compiles a run's programs for a chip, and adds up their work over its epochs."""

import hashlib
import logging
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from statistics import mean, median_low
from typing import NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh

from mindcraft_jax.config.config import Config
from mindcraft_jax.data.cores import usable_cores
from mindcraft_jax.data.encoding import ViewEncoder, Viewpoint, text_source
from mindcraft_jax.data.feed import NO_VIEW, Feed, Rows, bytes_of
from mindcraft_jax.data.prepared import answered_views, training_views
from mindcraft_jax.encoders.cache import TextVectors
from mindcraft_jax.encoders.tokens import TextTokens
from mindcraft_jax.encoders.vision import FrameCache
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.experiments.estimation.chips import Chip, Gpu
from mindcraft_jax.experiments.estimation.hlo import Kernel, Loop, kernels
from mindcraft_jax.game.types import Game
from mindcraft_jax.models.text_training import is_lora_base
from mindcraft_jax.training.devices import VIEWS, is_out_of_memory, program_bytes
from mindcraft_jax.training.inference import prediction_schedule
from mindcraft_jax.training.optimizer import with_decay_updates
from mindcraft_jax.training.programs import Program, Programs, programs_for
from mindcraft_jax.training.progress import Progress, epoch_batches
from mindcraft_jax.training.train import train_step

_SAMPLED_EPOCHS = 10
"""Which views share a batch, and so its padding, changes with the epoch."""

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunEstimate:
    peak_bytes: int
    """If the run does not fit, this may be only a lower bound."""
    fits: bool
    epochs: int
    """The fewest epochs that early stopping allows."""
    updates: int
    needed_steps: float
    """This, `padded_steps` and the seconds are for one epoch."""
    padded_steps: float
    disk_bytes: int
    """The size of a finished run's checkpoints."""
    launches: float | None = None
    """The mean number of kernels that an update launches."""
    training_seconds: float | None = None
    validation_seconds: float | None = None

    @property
    def hours(self) -> float | None:
        if self.training_seconds is None or self.validation_seconds is None:
            return None
        return self.epochs * (self.training_seconds + self.validation_seconds) / 3600


@dataclass(frozen=True)
class Cost:
    """The memory and work of one compiled program."""

    program_bytes: int
    work: Mapping[Loop | None, np.ndarray]
    """Seconds and launches: for one iteration of each loop that stops early, and under None for the rest."""

    @classmethod
    def of(cls, compiled: jax.stages.Compiled, chip: Chip, precision: str) -> "Cost":
        work: dict[Loop | None, np.ndarray] = defaultdict(lambda: np.zeros(2))
        for kernel in kernels(compiled.as_text() or ""):
            work[kernel.loop] += kernel.repeats * np.array([least_seconds(kernel, chip, precision), 1])
        return cls(program_bytes(compiled), work)

    def trips(
        self, compiled_steps: int, frames: Sequence[int], steps: int, tokens: int = 0
    ) -> dict[Loop, float]:
        """Counts each loop's iterations, for views of these lengths with all questions within `steps`."""
        lengths = {"frames": frames, "steps": [steps]}
        return {
            loop: math.ceil(tokens / loop.most)
            if loop.over == "tokens"
            else mean(math.ceil(length * loop.most / compiled_steps) for length in lengths[loop.over])
            for loop in self.work
            if loop
        }


class _Totals(NamedTuple):
    """The memory and work of some batches together."""

    program_bytes: int = 0
    seconds: float = 0.0
    launches: float = 0.0
    computed_steps: float = 0.0


def least_seconds(kernel: Kernel, chip: Chip, precision: str) -> float:
    if isinstance(chip, Gpu):
        return max(kernel.moved_bytes / chip.bytes_a_second, kernel.flops / chip.teraflops[precision] / 1e12)
    return kernel.cycles / chip.cycles_a_second


class Estimator:
    def __init__(
        self, chip: Chip, device: jax.Device, training: Sequence[Game], validation: Sequence[Game]
    ) -> None:
        self._chip, self._mesh = chip, Mesh(np.array([device]), (VIEWS,))
        self._training, self._validation = training, validation
        self._costs: dict[bytes, Cost] = {}
        self.programs: set[tuple] = set()
        """The programs that the runs estimated so far would compile, given a compilation cache."""

    def estimate(self, config: Config, text_width: int) -> RunEstimate:
        training = self._feed(config, text_width, self._training, training=True)
        validation = self._feed(config, text_width, self._validation, training=False)
        if not training.views:
            raise MindCraftError(
                f"No training game has answers for {', '.join(config.task)}. Give a --data-dir that has."
            )
        programs = programs_for(with_decay_updates(config, len(training.views)), text_width, self._mesh)
        views, epochs, room = (
            len(training.views),
            fewest_epochs(config, bool(validation.views)),
            self._chip.usable_bytes,
        )
        needed = sum(map(training.encoder.steps, training.views))
        updates = epochs * math.ceil(views / config.batch_size)

        largest = bytes_of(training.shapes(training.size(range(views)), config.batch_size))
        state, weights = bytes_of(programs.state_shapes), bytes_of(programs.network.shapes)
        base = bytes_of([one for name, one in programs.network.shapes.stats.items() if is_lora_base(name)])
        disk = state + 2 * weights - 3 * base  # the last checkpoint holds the best weights too
        if largest + state > room:  # a compiler might abort
            return RunEstimate(largest + state, False, epochs, updates, needed, needed, disk)
        batches = [
            rows
            for epoch in range(_SAMPLED_EPOCHS)
            for rows in epoch_batches(views, config.batch_size, 0, epoch)
        ]
        try:
            trained = self._add_up(programs, programs.jit(train_step), training, batches)
            schedule = prediction_schedule(programs, validation, room) if validation.views else []
            validated = self._add_up(programs, programs.predict, validation, schedule)
        except jax.errors.JaxRuntimeError as error:
            if not is_out_of_memory(error):
                raise
            return RunEstimate(room, False, epochs, updates, needed, needed, disk)
        # Beside either program lie a copy of the state being saved, the best weights and the next batches.
        running = max(trained.program_bytes, validated.program_bytes + state - weights)
        peak = running + state + weights + 2 * largest
        return RunEstimate(
            *(peak, peak <= room, epochs, updates, needed, trained.computed_steps / _SAMPLED_EPOCHS, disk),
            launches=round(trained.launches / len(batches)),
            training_seconds=trained.seconds / _SAMPLED_EPOCHS,
            validation_seconds=validated.seconds,
        )

    def _feed(self, config: Config, text_width: int, games: Sequence[Game], *, training: bool) -> Feed:
        views, viewpoint = (
            (training_views if training else answered_views)(config, games),
            Viewpoint.of(config),
        )
        vectors: TextVectors | TextTokens | None = None
        if config.trains_text:
            vectors = text_source(config, None).vectors(viewpoint.texts(views))
        elif config.uses_dialogue:
            vectors = TextVectors(text_width, {}, str)
        frames = FrameCache(config.frame_model, None) if config.frame_model else None
        return Feed(views, ViewEncoder(viewpoint, vectors, training, frames), platform=self._chip.platform)

    def _add_up(self, programs: Programs, program: Program, feed: Feed, batches: Sequence[Rows]) -> _Totals:
        """Adds up the work of some batches, compiling only the middle size and the largest.

        A loop's iteration costs the same at every size, and the work outside loops grows in a straight line.
        """
        if not batches:
            return _Totals()
        sizes = list(map(feed.size, batches))
        middle, largest = median_low(sizes), max(sizes)
        examples = {size: feed.shapes(size, len(batches[0])) for size in (middle, largest)}
        lowered = {
            size: program.lower(example.batch if program is programs.predict else example)
            for size, example in examples.items()
        }
        digests = {size: hashlib.sha256(one.as_text().encode()).digest() for size, one in lowered.items()}
        self.programs |= {(digests[middle], size) for size in sizes}
        if new := [size for size in lowered if digests[size] not in self._costs]:
            _log.info("Compiling %s for %s steps", program.name, " and ".join(f"{n.steps:,}" for n in new))
            with ThreadPoolExecutor(usable_cores()) as compilers:
                compiling = [compilers.submit(lowered[size].compile) for size in new]
            precision = programs.network.config.precision
            for size, future in zip(new, compiling, strict=True):
                self._costs[digests[size]] = Cost.of(future.result(), self._chip, precision)
        usual, most = self._costs[digests[middle]], self._costs[digests[largest]]
        growth = (most.work[None] - usual.work[None]) / ((largest.steps - middle.steps) or 1)
        costliest = "frames" if feed.encoder.viewpoint.normalises_over_steps else "steps"

        def totals(rows: Rows, steps: int) -> list[float]:
            views = [feed.views[at] for at in rows if at != NO_VIEW]
            frames = [*map(feed.encoder.steps, views), *[0] * (len(rows) - len(views))]
            tasks = feed.encoder.viewpoint.tasks
            asked = max(step for view in views for task in tasks for step in task.steps(view))
            trips = usual.trips(middle.steps, frames, asked + 1, sum(map(feed.encoder.tokens, views)))
            work = usual.work[None] + growth * (steps - middle.steps)
            work += sum(count * usual.work[loop] for loop, count in trips.items())
            looped = (n * middle.steps / loop.most for loop, n in trips.items() if loop.over == costliest)
            return [*work, len(rows) * max(looped, default=steps)]

        by_batch = [totals(rows, size.steps) for rows, size in zip(batches, sizes, strict=True)]
        return _Totals(most.program_bytes, *np.sum(by_batch, 0).tolist())


def fewest_epochs(config: Config, validated: bool) -> int:
    """Returns how many epochs a run takes if its validation score never improves."""
    if not (validated and config.early_stopping):
        return config.epochs
    progress = Progress()
    while not progress.finished(config):
        progress.end_epoch(1, {"score": 0.0}, early_stopping=True)
    return progress.epochs
