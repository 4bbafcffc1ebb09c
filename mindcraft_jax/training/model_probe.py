"""Pins a model's code by what it computes on a made-up game, and its training by the trace of one update.

So a comment or a new name is no change, wherever the code lies. Predictions are computed with fixed weights,
in float32 on the host's CPU, so that every machine gets the same numbers.
"""

import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields, replace
from functools import lru_cache, partial
from typing import Any

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from mindcraft_jax.config.config import Config, OptimizerSettings, TrainerSettings
from mindcraft_jax.data.batch import Batch, Example
from mindcraft_jax.data.encoding import ViewEncoder, Viewpoint
from mindcraft_jax.data.sizes import Size
from mindcraft_jax.encoders.inputs import BUILT_IN, feature_rows
from mindcraft_jax.encoders.tokens import TextTokens
from mindcraft_jax.encoders.vision import frame_width
from mindcraft_jax.game.views import View
from mindcraft_jax.models.network import Network, Weights
from mindcraft_jax.models.traces import trace_digest
from mindcraft_jax.runs.code import Code
from mindcraft_jax.runs.folder import package_versions
from mindcraft_jax.runs.migration import layout_in_format_1, upgrade_arrays
from mindcraft_jax.runs.pins import Pin, random_projection
from mindcraft_jax.tasks.registry import find_task
from mindcraft_jax.training.optimizer import initial_state
from mindcraft_jax.training.probe_game import probe_game
from mindcraft_jax.training.programs import QUICK_TO_COMPILE, code_key, without_loop_settings
from mindcraft_jax.training.train import train_step

_SECONDS, _SECONDS_WITH_FRAMES = 768, 256
_BIAS_GAIN = 1000
_ROUNDING_GAIN = 10
"""Rounding grows with the activations, so that pin is scaled down to have more tolerance."""
_NOT_READ_BY_BUILT_IN_MODELS = [one.name for one in (*fields(OptimizerSettings), *fields(TrainerSettings))]


def model_pin(config: Config, text_width: int) -> Pin:
    """Pins the model's predictions."""
    return _model_pins(config, text_width)[0]


def saturation_pin(config: Config, text_width: int) -> Pin:
    """Pins its logits when activations are large, which is where a clip or a cap acts."""
    return _model_pins(config, text_width)[1]


def _model_pins(config: Config, text_width: int) -> tuple[Pin, Pin]:
    """Runs of one built-in model share the work."""
    unread = ["precision"] if config.outside_parts else _NOT_READ_BY_BUILT_IN_MODELS
    unread = [*unread, "text_training"]  # a text encoder has a pin of its own
    config = replace(config, **{key: getattr(Config, key) for key in unread})
    return _cached(_predictions, config, text_width, (*code_key(config), Viewpoint.of(config)))


def training_pin(config: Config, text_width: int) -> Pin:
    """Pins all that an update does: the initial weights, dropout, the loss and the optimiser."""
    if not config.outside_parts:  # which are given their run's own settings
        config = replace(without_loop_settings(config), fast_forms=False)
    trace = _cached(_first_update, config, text_width, (*code_key(config), Viewpoint.of(config)))
    versions = [f"{name} {package_versions()[name]}" for name in ("jax", "flax", "optax")]
    # A run may go on with another device or other kernels, which an outside part may trace differently.
    libraries = ", ".join([*versions, jax.default_backend(), *["fast forms"] * config.fast_forms])
    return replace(trace, libraries=libraries, code=Code.running(config).version)


@lru_cache(maxsize=128)
def _cached(measure: Callable[[Config, int], Any], config: Config, text_width: int, code: tuple) -> Any:
    return measure(config, text_width)


def _predictions(config: Config, text_width: int) -> tuple[Pin, Pin]:
    device = jax.local_devices()[0]
    with suppress(RuntimeError):  # JAX_PLATFORMS may leave out the CPU
        device = jax.local_devices(backend="cpu")[0]
    network, tasks = Network(config, text_width, device.platform), list(map(find_task, config.task))
    view, batch = _probe_batch(config, text_width)
    weights = Weights._make(
        {name: _fixed_weight(config, name, leaf, trained=trained) for name, leaf in part.items()}
        for part, trained in zip(network.shapes, (True, False), strict=True)
    )

    @partial(jax.jit, compiler_options=QUICK_TO_COMPILE)
    def predict(weights: Weights, batch: Batch) -> tuple[list, list]:
        logits, _ = network.apply(weights, batch)
        return (
            [task.probabilities(logits[task.name])[0, : len(task.steps(view))] for task in tasks],
            [logits[task.name][0, : len(task.steps(view))] for task in tasks],
        )

    def outputs(weights: Weights) -> tuple[list, list]:
        if device != jax.local_devices()[0]:
            with suppress(Exception), jax.default_device(device):  # an outside kernel may need a GPU
                return jax.device_get(predict(weights, batch))
        return jax.device_get(predict(weights, batch))

    probabilities, _ = outputs(weights)
    # Only biases grow. Larger kernels would make a recurrence chaotic, and so differ between machines.
    biases = {name: _BIAS_GAIN * one for name, one in weights.params.items() if name.endswith("bias")}
    _, large_logits = outputs(weights._replace(params=weights.params | biases))
    return (
        Pin(behaviour=random_projection(np.log(np.abs(one) + 1e-6) for one in probabilities)),
        Pin(behaviour=[one / _ROUNDING_GAIN for one in random_projection(map(np.arcsinh, large_logits))]),
    )


def _first_update(config: Config, text_width: int) -> Pin:
    network = Network(config, text_width, "cpu")

    def update(example: Example, key: PRNGKeyArray) -> tuple:
        return train_step(network, initial_state(network, network.initialise(key)), example, key)

    example = _probe_encoder(config, text_width).blank(Size.fitting())
    example = example._replace(targets={task: example.targets[task] for task in config.task})
    return Pin(trace_digest(update, example, jax.eval_shape(jax.random.key, 0)))


def _probe_encoder(config: Config, text_width: int) -> ViewEncoder:
    """Returns an encoder in which random bits stand in for text and frames, which have their own pins."""
    text: Any = TextTokens.fitting(text_width, {}) if config.trains_text else _RandomVectors(text_width)
    frames: Any = _RandomVectors(frame_width(config.frame_model)) if config.frame_model else None
    return ViewEncoder(Viewpoint.of(config), text if config.uses_dialogue else None, True, frames)


def _probe_batch(config: Config, text_width: int) -> tuple[View, Batch]:
    """Encodes the made-up game. Random bits also stand in for outside features."""
    encoder, has_frames = _probe_encoder(config, text_width), config.uses_video or config.blank_cnn
    view = encoder.viewpoint.views([probe_game(_SECONDS_WITH_FRAMES if has_frames else _SECONDS)])[0]
    rows = {
        feature.name: feature_rows(feature, view)
        if name in BUILT_IN
        else _bits(feature.name, view.steps, feature.width)
        for name, feature in zip(config.features, encoder.viewpoint.features, strict=True)
    }
    return view, encoder.live_batch(view, encoder.size(view), rows)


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
    """Makes a weight that is too small to saturate, and large enough that every input has an effect."""
    name, shape = layout_in_format_1(config, name, like.shape)
    noise = np.resize(_random(name).normal(size=4099).astype(np.float32), shape)
    if trained:
        inputs = np.prod(shape) / min(shape[0], shape[-1]) if len(shape) > 1 else 100
        weight = name.endswith("scale") + noise * min(inputs**-0.5, 0.3)
    else:  # it may be a variance, or an index
        weight = 0.5 + np.abs(noise) / 4
    (weight,) = upgrade_arrays(config, {name: weight}, "/").values()
    return weight.astype(like.dtype)
