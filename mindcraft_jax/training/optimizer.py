"""The state of training, and the optimiser with its schedule and its frozen weights."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Int

from mindcraft_jax.config.config import Config
from mindcraft_jax.errors import MindCraftError, did_you_mean
from mindcraft_jax.models.network import Network, Weights
from mindcraft_jax.models.text_training import ENCODER, LORA_BASE

_DECAYING: dict[str, Callable] = {"adamw": optax.adamw, "lion": optax.lion, "lamb": optax.lamb}
"""These shrink the weights themselves. For the others, weight decay is added to the gradient."""
_SCALINGS: dict[str, Callable] = {
    "adam": optax.scale_by_adam,
    "sgd": partial(optax.trace, 0.9),
    "rmsprop": optax.scale_by_rms,
}


class TrainState(NamedTuple):
    weights: Weights
    optimizer: optax.OptState
    step: Int[Array, ""]
    """Updates so far. It is stored under this name."""


def initial_state(network: Network, weights: Weights) -> TrainState:
    return TrainState(weights, make_optimizer(network.config).init(weights.params), jnp.zeros((), jnp.int32))


def make_optimizer(config: Config) -> optax.GradientTransformation:
    """Chains clipping, weight decay and, by default, Adam. Checkpoints store the names of these links."""
    clip = (_carry_and_clip if config.carries_gradients else _clip)(config.clip_norm)
    if not config.trains_text:
        return optax.named_chain(("clip", clip), *_stages(config))
    # Weight decay would pull the pretrained weights towards zero, and so undo the pretraining.
    text = replace(config, learning_rate=config.peak_text_learning_rate, weight_decay=0)
    by_part = optax.partition(
        {"model": optax.named_chain(*_stages(config)), "text": optax.named_chain(*_stages(text))},
        lambda params: {name: "text" if _within(name, ENCODER) else "model" for name in params},
    )
    return optax.named_chain(("clip", clip), ("parts", by_part))


def _stages(config: Config) -> list[tuple[str, optax.GradientTransformation]]:
    """Returns the stages that turn a clipped gradient into an update, each with its name."""
    name, rate = config.optimizer, learning_rate(config)
    if name in _DECAYING:
        return [(name, _DECAYING[name](rate, weight_decay=config.weight_decay))]
    return [
        ("decay", optax.add_decayed_weights(config.weight_decay)),
        (name, _SCALINGS[name]()),
        ("rate", optax.scale_by_learning_rate(rate)),
    ]


def learning_rate(config: Config) -> optax.ScalarOrSchedule:
    peak, warm = config.learning_rate, config.warmup_updates
    if config.schedule == "constant" and not warm:
        return peak
    falling = max(config.decay_updates - warm, 1)
    after = {
        "constant": optax.constant_schedule(peak),
        "linear": optax.linear_schedule(peak, 0, falling),
        "cosine": optax.cosine_decay_schedule(peak, falling),
    }
    return optax.join_schedules(
        [optax.linear_schedule(peak / (warm + 1), peak, warm), after[config.schedule]], [warm]
    )


def with_decay_updates(config: Config, views: int) -> Config:
    """Makes the schedule end with the last epoch, unless its length is given."""
    if config.schedule == "constant" or config.decay_updates:
        return config
    return replace(config, decay_updates=config.epochs * math.ceil(views / config.batch_size))


def is_frozen(config: Config, weight: str) -> bool:
    return any(_within(weight, part) for part in (*config.frozen, LORA_BASE))


def check_frozen(config: Config, weights: Iterable[str]) -> None:
    weights = list(weights)
    for part in config.frozen:
        if not any(_within(weight, part) for weight in weights):
            parts = sorted({weight.partition("/")[0] for weight in weights})
            raise MindCraftError(
                f"frozen={part} names no weight. This model's parts are {', '.join(parts)}. "
                + did_you_mean(part, [*parts, *weights])
            )
    if weights and all(is_frozen(config, weight) for weight in weights):
        raise MindCraftError(f"frozen={','.join(config.frozen)} leaves nothing to train.")


def _within(weight: str, part: str) -> bool:
    return f"{weight}/".startswith(f"{part.rstrip('/')}/")


class Carried(NamedTuple):
    gradient: optax.Updates


def _clipped(gradient: optax.Updates, norm: float) -> optax.Updates:
    scale = jnp.minimum(1, norm / (optax.tree.norm(gradient) + 1e-6))  # as PyTorch's clip_grad_norm_
    return jax.tree.map(lambda leaf: leaf * scale, gradient)


def _clip(norm: float) -> optax.GradientTransformation:
    return optax.stateless(lambda gradient, _: _clipped(gradient, norm))


def _carry_and_clip(norm: float) -> optax.GradientTransformation:
    """Clips the sum of the new gradient and the last clipped one, since the authors never clear gradients."""

    def update(
        gradient: optax.Updates, state: Carried, params: object = None
    ) -> tuple[optax.Updates, Carried]:
        gradient = _clipped(optax.tree.add(state.gradient, gradient), norm)
        return gradient, Carried(gradient)

    return optax.GradientTransformation(lambda params: Carried(optax.tree.zeros_like(params)), update)
