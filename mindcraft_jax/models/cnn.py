"""The paper's CNN: its weights, and the running statistics of its batch norms."""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, PRNGKeyArray, UInt8

from mindcraft_jax.config import Config
from mindcraft_jax.models import layers
from mindcraft_jax.models.cnn_view import BlockWeights, Moments, NormWeights, ViewPasses
from mindcraft_jax.models.interfaces import FrameEncoder

BLOCKS = ((3, 8, 3), (8, 32, 5), (32, 128, 5))
"""Input channels, output channels and kernel size."""
MOMENTUM = 0.9


class Norm(nnx.Module):
    def __init__(self, channels: int) -> None:
        self.scale, self.bias = nnx.Param(jnp.ones(channels)), nnx.Param(jnp.zeros(channels))
        self.mean, self.variance = nnx.BatchStat(jnp.zeros(channels)), nnx.BatchStat(jnp.ones(channels))

    def weights(self) -> NormWeights:
        return NormWeights(self.scale[...], self.bias[...], Moments(self.mean[...], self.variance[...]))

    def remember(self, views: Moments, real: Bool[Array, " view"]) -> None:
        """Moves the running statistics towards the mean of the real views' own."""
        share = (1 - MOMENTUM) * real / jnp.maximum(real.sum(), 1)
        for running, observed in zip((self.mean, self.variance), views, strict=True):
            running[...] += share @ (jax.lax.stop_gradient(observed) - running[...])


class Block(nnx.Module):
    def __init__(self, inputs: int, channels: int, size: int, rngs: nnx.Rngs) -> None:
        self.kernel = layers.uniform_param((channels, size, size, inputs), size * size * inputs, rngs)
        self.bias = layers.uniform_param((channels,), size * size * inputs, rngs)
        self.before_pool, self.after_pool = Norm(channels), Norm(channels)

    def weights(self) -> BlockWeights:
        return BlockWeights(
            self.kernel[...], self.bias[...], self.before_pool.weights(), self.after_pool.weights()
        )


class FrameCnn(FrameEncoder):
    """In training, each view is normalised over its own steps, whatever else is in the batch."""

    width = 512

    def __init__(self, config: Config, rngs: nnx.Rngs) -> None:
        self.rate, self.precision = config.dropout, config.precision
        self.blocks = nnx.List([Block(*shape, rngs) for shape in BLOCKS])
        # A 3x3 convolution of a 3x3 image is a linear map.
        self.output = layers.linear(BLOCKS[-1][1] * 3 * 3, self.width, self.precision, rngs)

    def __call__(
        self,
        frames: UInt8[Array, "view step 96 96 3"],
        mask: Bool[Array, "view step"],
        keys: PRNGKeyArray | None = None,
    ) -> Float[Array, "view step 512"]:
        weights = [block.weights() for block in self.blocks]

        def encode(view: tuple) -> tuple[Array, list[Moments]]:
            frames, mask, key = view
            passes = ViewPasses(mask, key, self.rate, self.precision)
            return passes.run(weights, frames), passes.moments

        if layers.on_cpu():
            # vmap would turn the branch that skips padding into a select, which runs both sides.
            features, moments = jax.lax.map(encode, (frames, mask, keys))
        else:
            features, moments = jax.vmap(encode)((frames, mask, keys))
        if keys is not None:
            norms = [norm for block in self.blocks for norm in (block.before_pool, block.after_pool)]
            for norm, observed in zip(norms, moments, strict=True):
                norm.remember(observed, mask.any(1))
        return jax.nn.relu(self.output(features)).astype(jnp.float32)
