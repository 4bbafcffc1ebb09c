"""Clipping, weight decay added to the gradient, then Adam."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax

from mindcraft_jax.config import Config


class Carried(NamedTuple):
    gradient: optax.Updates


def make_optimizer(config: Config) -> optax.GradientTransformation:
    clip = _carry_and_clip if config.protocol == "paper" else _clip
    return optax.named_chain(
        ("clip", clip(config.clip_norm)),
        ("decay", optax.add_decayed_weights(config.weight_decay)),
        ("adam", optax.scale_by_adam()),
        ("rate", optax.scale_by_learning_rate(config.learning_rate)),
    )


def _clipped(gradient: optax.Updates, norm: float) -> optax.Updates:
    scale = jnp.minimum(1, norm / (optax.tree.norm(gradient) + 1e-6))  # as PyTorch's clip_grad_norm_
    return jax.tree.map(lambda leaf: leaf * scale, gradient)


def _clip(norm: float) -> optax.GradientTransformation:
    return optax.stateless(lambda gradient, _: _clipped(gradient, norm))


def _carry_and_clip(norm: float) -> optax.GradientTransformation:
    """The authors never clear gradients, so each step clips the last clipped gradient plus the new one."""

    def update(
        gradient: optax.Updates, state: Carried, params: object = None
    ) -> tuple[optax.Updates, Carried]:
        gradient = _clipped(optax.tree.add(state.gradient, gradient), norm)
        return gradient, Carried(gradient)

    return optax.GradientTransformation(lambda params: Carried(optax.tree.zeros_like(params)), update)
