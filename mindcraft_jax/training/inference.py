"""Runs a model over views, for validation and for evaluation alike."""

import logging
import math

import jax
import numpy as np

from mindcraft_jax.data.feed import NO_VIEW, Feed, Rows, bytes_of
from mindcraft_jax.models.network import Weights
from mindcraft_jax.tasks.predictions import Prediction, view_predictions
from mindcraft_jax.training.devices import is_out_of_memory, memory_bytes
from mindcraft_jax.training.programs import Programs

_BATCH_SHARE = 0.02
"""Of a device's memory. Several batches are read ahead, and the program needs a few times a batch's size."""

_log = logging.getLogger(__name__)


def predict_views(programs: Programs, weights: Weights, feed: Feed) -> list[Prediction]:
    """Returns a prediction for every place of every task, in the feed's order."""
    if not feed.views:
        return []
    while True:
        schedule = prediction_schedule(programs, feed, memory_bytes(programs.mesh))
        try:
            return _predict(programs, weights, feed, schedule)
        except Exception as error:
            at_once = len(schedule[0]) // programs.mesh.size
            # Other hosts might not have run out, and would wait for this one.
            if not is_out_of_memory(error) or at_once == 1 or programs.mesh.is_multi_process:
                raise
            programs.max_prediction_views = at_once // 2
            _log.info("Out of memory, so predicting for %d views at a time", at_once // 2)


def prediction_schedule(programs: Programs, feed: Feed, memory: int) -> list[Rows]:
    """Groups views of similar size into batches, which are as large as is useful and fits in memory."""
    count, devices = len(feed.views), programs.mesh.size
    fitting = int(_BATCH_SHARE * memory / bytes_of(feed.shapes(feed.size(range(count)), 1)))
    most = programs.max_prediction_views or programs.network.kernel_options.prediction_batch
    # A power of two, so that splits of different sizes mostly share a program.
    rows = devices * max(min(most, fitting, 2 ** math.ceil(math.log2(math.ceil(count / devices)))), 1)
    order = np.full(math.ceil(count / rows) * rows, NO_VIEW)
    order[:count] = sorted(range(count), key=feed.sizes.__getitem__)
    return list(order.reshape(-1, rows))


def _predict(programs: Programs, weights: Weights, feed: Feed, schedule: list[Rows]) -> list[Prediction]:
    sizes = set(map(feed.size, schedule))
    programs.predict.prepare(feed.shapes(size, len(schedule[0])).batch for size in sorted(sizes))
    outputs: list[dict] = []
    for example in feed.stream(schedule, programs.by_view):
        jax.block_until_ready(outputs[-2:-1])  # or every batch could be waiting in memory at once
        outputs.append(programs.predict(weights, example.batch))
    by_view = {
        at: {task: probabilities[row] for task, probabilities in output.items()}
        for rows, output in zip(schedule, jax.device_get(outputs), strict=True)
        for row, at in enumerate(rows)
    }
    config = programs.network.config
    return [
        one
        for at, view in enumerate(feed.views)
        for one in view_predictions(view, config.task, by_view[at], hindsight=config.has_hindsight)
    ]
