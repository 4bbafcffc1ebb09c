"""Pins a model's code by what it computes, with fixed weights, on a made-up game.

So a comment, a new name or another way to compute the same is no change, wherever the code lies. It runs
in float32 on the host's CPU, whatever device trains, so that every machine gets the same numbers.
"""

import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields, replace
from functools import cached_property, lru_cache
from typing import Any

import jax
import numpy as np

from mindcraft_jax.config.config import Config, OptimizerSettings, TrainerSettings
from mindcraft_jax.data.batch import Batch
from mindcraft_jax.data.encoding import ViewEncoder, Viewpoint
from mindcraft_jax.encoders.inputs import BUILT_IN, feature_rows
from mindcraft_jax.encoders.vision import frame_width
from mindcraft_jax.models.network import Network, Weights
from mindcraft_jax.runs.migration import first_layout, upgrade_arrays
from mindcraft_jax.runs.pins import Pin, sketch
from mindcraft_jax.tasks.registry import find_task
from mindcraft_jax.training.probe_game import probe_game
from mindcraft_jax.training.programs import code_key

_QUICK_TO_COMPILE = {"xla_backend_optimization_level": 0}
_SECONDS, _SECONDS_WITH_FRAMES = 768, 256
_NOT_READ_BY_BUILT_IN_MODELS = [one.name for one in (*fields(OptimizerSettings), *fields(TrainerSettings))]


def model_probe(config: Config, text_width: int) -> "ModelProbe":
    """Runs whose models are the same share one. A part from outside might read any setting."""
    unread = ["precision"] if config.outside_parts else _NOT_READ_BY_BUILT_IN_MODELS
    unread = [*unread, "text_training"]  # a text encoder has a pin of its own
    config = replace(config, **{key: getattr(Config, key) for key in unread})
    return _cached_probe(config, text_width, (*code_key(config), Viewpoint.of(config)))


@lru_cache(maxsize=64)
def _cached_probe(config: Config, text_width: int, code: tuple) -> "ModelProbe":
    return ModelProbe(config, text_width)


class ModelProbe:
    def __init__(self, config: Config, text_width: int) -> None:
        self._device = jax.local_devices()[0]
        with suppress(RuntimeError):  # JAX_PLATFORMS may leave out the CPU
            self._device = jax.local_devices(backend="cpu")[0]
        self._network = Network(config, text_width, self._device.platform)
        self._tasks = list(map(find_task, config.task))
        viewpoint = Viewpoint.of(config)
        has_frames = config.uses_video or config.blank_cnn
        self._view = viewpoint.views([probe_game(_SECONDS_WITH_FRAMES if has_frames else _SECONDS)])[0]

    @cached_property
    def prediction(self) -> Pin:
        def predict(weights: Weights, batch: Batch) -> list:
            logits, _ = self._network.apply(weights, batch)
            return [task.probabilities(logits[task.name]) for task in self._tasks]

        outputs = self._at_real_places(self._run(predict))
        return Pin(behaviour=sketch(np.log(np.abs(output) + 1e-6) for output in outputs))

    @cached_property
    def training(self) -> Pin:
        """Of what only training uses: the initial weights, dropout and the losses."""

        def train(weights: Weights, batch: Batch) -> tuple:
            keys = jax.random.split(jax.random.key(0), 1)
            logits, _ = self._network.apply(weights, batch, keys)
            losses = []
            for task in self._tasks:
                shape = (*logits[task.name].shape[:2], *task.target_shape)
                targets = jax.numpy.arange(np.prod(shape)).reshape(shape) % 2
                losses.append(task.loss(logits[task.name], targets) * task.counted(targets, keys))
            return losses, self._network.initialise(keys[0])

        losses, initial = self._run(train)
        return Pin(behaviour=sketch([*self._at_real_places(losses), *jax.tree.leaves(initial)]))

    def _run(self, function: Callable[[Weights, Batch], Any]) -> Any:
        weights = Weights._make(
            {
                name: _fixed_weight(self._network.config, name, leaf, trained=trained)
                for name, leaf in part.items()
            }
            for part, trained in zip(self._network.shapes, (True, False), strict=True)
        )
        program, batch = jax.jit(function, compiler_options=_QUICK_TO_COMPILE), self._batch()
        if self._device != jax.local_devices()[0]:
            with suppress(Exception), jax.default_device(self._device):  # an outside kernel may need a GPU
                return jax.device_get(program(weights, batch))
        return jax.device_get(program(weights, batch))

    def _at_real_places(self, by_task: list[np.ndarray]) -> list[np.ndarray]:
        pairs = zip(self._tasks, by_task, strict=True)
        return [output[0, : len(task.steps(self._view))] for task, output in pairs]

    def _batch(self) -> Batch:
        """Encoders and outside features have pins of their own, so random bits stand in for them."""
        config, view, viewpoint = self._network.config, self._view, Viewpoint.of(self._network.config)
        text: Any = _RandomVectors(self._network.text_width) if config.uses_dialogue else None
        frames: Any = _RandomVectors(frame_width(config.frame_model)) if config.frame_model else None
        encoder = ViewEncoder(viewpoint, text, training=True, frames=frames)
        rows = {
            feature.name: feature_rows(feature, view)
            if name in BUILT_IN
            else _bits(feature.name, view.steps, feature.width)
            for name, feature in zip(config.features, viewpoint.features, strict=True)
        }
        return encoder.live_batch(view, encoder.size(view), rows)


class _RandomVectors:
    """Stands in for the vectors of text or of frames."""

    def __init__(self, width: int) -> None:
        self.width = width

    def __getitem__(self, text: str) -> np.ndarray:
        return _bits(text, self.width)

    def vectors(self, video: object, steps: int) -> np.ndarray:
        return _bits("frames", steps, self.width)


def _random(name: str) -> np.random.RandomState:
    return np.random.RandomState(zlib.crc32(name.encode()))  # NumPy keeps this stream frozen


def _bits(name: str, *shape: int) -> np.ndarray:
    return (_random(name).rand(*shape) < 0.3).astype(np.float32)


def _fixed_weight(config: Config, name: str, like: jax.Array, *, trained: bool) -> np.ndarray:
    """Small enough not to saturate, and large enough that every input has an effect."""
    name, shape = first_layout(config, name, like.shape)
    noise = np.resize(_random(name).normal(size=4099).astype(np.float32), shape)
    if trained:
        inputs = np.prod(shape) / min(shape[0], shape[-1]) if len(shape) > 1 else 100
        weight = name.endswith("scale") + noise * min(inputs**-0.5, 0.3)
    else:  # it may be a variance, or an index
        weight = 0.5 + np.abs(noise) / 4
    (weight,) = upgrade_arrays(config, {name: weight}, "/").values()
    return weight.astype(like.dtype)
