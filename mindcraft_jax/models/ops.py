"""The four costly operations of the paper's model, as pure functions of their weights.

Each begins by handing its work to a kernel in `kernels/`, which computes the same much faster. The rest
of it is the definition, in stock JAX, and runs with `fast_forms=false`. To change what an operation
computes, delete its call of the kernel too.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, Shaped

from mindcraft_jax.config.config import Config
from mindcraft_jax.kernel_options import KernelOptions, kernel_options
from mindcraft_jax.models.dropout import image_dropout
from mindcraft_jax.models.kernels import attention, cnn, projection, recurrence
from mindcraft_jax.models.kernels.cnn import Moments
from mindcraft_jax.models.kernels.recurrence import Cell, State
from mindcraft_jax.models.layers import contract, operand_type, product_precision
from mindcraft_jax.models.timeline import Timeline

if TYPE_CHECKING:
    from mindcraft_jax.models.paper import ConvBlock, Norm

Images = Shaped[Array, "view step row column channel"]


@dataclass(frozen=True)
class Compute:
    """How an operation is computed: at which precision, and by which kernels if by any."""

    precision: str
    kernels: KernelOptions | None

    @classmethod
    def of(cls, config: Config, precision: str | None = None) -> "Compute":
        return cls(precision or config.precision, kernel_options() if config.fast_forms else None)


def project_steps(
    compute: Compute, timeline: Timeline, dialogue: Array | None, question: Array, frame: Array, bias: Array
) -> Float[Array, "view step output"]:
    """A linear map of each step. Its kernel comes in three parts, and without D the first is None."""
    if compute.kernels:
        return projection.project_steps(compute.precision, timeline, dialogue, question, frame, bias)
    kernel = jnp.concatenate([part for part in (dialogue, question, frame) if part is not None])
    return contract("vsi,io->vso", timeline.dense(), kernel, compute.precision) + bias


def recur(
    compute: Compute,
    cell: Cell,
    first: State,
    inputs: Float[Array, "step view gate"],
    kernel: Float[Array, "width gate"],
    bias: Float[Array, " gate"],
    needed: Int[Array, ""] | None = None,
) -> Float[Array, "step part view width"]:
    """The state after each step. If `needed` is given, only that many are sure to be computed."""
    if compute.kernels:
        return recurrence.recur(compute.precision, compute.kernels, cell, first, inputs, kernel, bias, needed)

    def advance(state: State, from_input: Array) -> tuple[State, State]:
        state = cell(state, from_input, contract("vw,wg->vg", state[0], kernel, compute.precision) + bias)
        return state, state

    return jax.lax.scan(advance, first, inputs)[1]


def attend(
    compute: Compute,
    queries: Float[Array, "view query head depth"],
    steps: Float[Array, "view step width"],
    visible: Bool[Array, "view query 1 step"],
    key: Float[Array, "head depth width"],
    value: Float[Array, "head width depth"],
) -> tuple[Float[Array, "view query head depth"], Float[Array, "view query head step"]]:
    """Scaled dot-product attention over `steps`: the mixed values, and the attention weights."""
    if compute.kernels and queries.shape[1] < steps.shape[1]:  # it saves work only for few queries
        return attention.attend(compute.precision, queries, steps, visible, key, value)
    keys = contract("vsw,hdw->vshd", steps, key, compute.precision)
    values = contract("vsw,hwd->vshd", steps, value, compute.precision)
    scores = contract("vqhd,vshd->vqhs", queries, keys, compute.precision) * queries.shape[-1] ** -0.5
    weights = jax.nn.softmax(scores, where=visible)
    return contract("vqhs,vshd->vqhd", weights, values, compute.precision), weights


def conv_blocks(
    compute: Compute,
    blocks: Sequence["ConvBlock"],
    x: Images,
    mask: Bool[Array, "view step"],
    keys: PRNGKeyArray | None,
    rate: float,
) -> tuple[Images, list[Moments]]:
    """Each block is convolution, batch norm, dropout, 2x2 max pool, batch norm, dropout and ReLU.

    With `keys` this is training, and each norm's statistics for each view are returned too.
    """
    if compute.kernels and cnn.supports(blocks, x):
        return cnn.conv_blocks(compute.precision, compute.kernels, blocks, x, mask, keys, rate)
    seen: list[Moments] = []

    def normalise(x: Images, norm: "Norm") -> Images:
        x, mean, variance = x.astype(jnp.float32), norm.mean[...], norm.variance[...]
        if keys is not None:  # the authors train on one view at a time, so the batch is a view's own steps
            real, axes = mask[:, :, None, None, None], (1, 2, 3)
            count = jnp.maximum(real.sum(axes, keepdims=True), 1) * x.shape[2] * x.shape[3]
            mean = (x * real).sum(axes, keepdims=True) / count
            variance = (jnp.square(x - mean) * real).sum(axes, keepdims=True) / count
            seen.append(Moments(mean.squeeze(axes), (variance * count / (count - 1)).squeeze(axes)))
        return (x - mean) * jax.lax.rsqrt(variance + norm.epsilon) * norm.scale[...] + norm.bias[...]

    for block in blocks:
        x = normalise(_convolve(compute.precision, x, block), block.before_pool)
        x = image_dropout(x, rate, keys, block.stream, window=2)
        x = normalise(nnx.max_pool(x, (2, 2), strides=(2, 2)), block.after_pool)
        x = nnx.relu(image_dropout(x, rate, keys, block.stream + 1))
    return x, seen


def _convolve(precision: str, x: Images, block: "ConvBlock") -> Images:
    convolved = jax.lax.conv_general_dilated(
        x.reshape(-1, *x.shape[2:]).astype(operand_type(precision)),
        block.kernel[...].astype(operand_type(precision)),
        (block.stride,) * 2,
        [(block.kernel.shape[1] // 2,) * 2] * 2,
        dimension_numbers=("NHWC", "OHWI", "NHWC"),
        precision=product_precision(precision),
    )
    return convolved.reshape(*x.shape[:2], *convolved.shape[1:]) + block.bias[...]
