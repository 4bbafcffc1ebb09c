"""The CNN's convolutions, with frames on the last axis.

On a CPU they are matrix products, which XLA runs several times faster. Their elementwise steps take
columns and frames as one axis where they can, since XLA's loops are slow over a short last axis.
"""

from functools import partial, reduce

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Shaped, UInt8

from mindcraft_jax.kernel_options import KernelOptions
from mindcraft_jax.models.layers import operand_type, product_precision

Images = Float[Array, "channel row column frame"]
Kernel = Float[Array, "size size channel output"]
Tiles = Shaped[Array, "2 2 3 49 49 frame"]
"""Padded frames, with each 2x2 square of pixels as one pixel of 12 channels."""

CORNERS = ((0, 0), (0, 1), (1, 0), (1, 1))
_AXES = ("CHWN", "HWIO", "CHWN")


def tile(options: KernelOptions, frames: UInt8[Array, "frame 96 96 3"]) -> Tiles:
    if not options.cache_bound:  # it holds every pixel exactly, and a TPU moves it faster than bytes
        frames = frames.astype(jnp.bfloat16)
    padded = jnp.pad(frames, [(0, 0), (1, 1), (1, 1), (0, 0)])
    side = padded.shape[1] // 2
    return padded.reshape(-1, side, 2, side, 2, 3).transpose(2, 4, 5, 1, 3, 0)


def kernel_for_tiles(kernel: Float[Array, "3 3 3 output"]) -> Float[Array, "2 2 12 4*output"]:
    """Rearranges a kernel to act on tiles, with outputs for each corner of a pooling window."""
    margins = [[(row, 1 - row), (column, 1 - column), (0, 0), (0, 0)] for row, column in CORNERS]
    shifted = jnp.concatenate([jnp.pad(kernel, margin) for margin in margins], -1)
    return shifted.reshape(2, 2, 2, 2, 3, -1).swapaxes(1, 2).reshape(2, 2, 12, -1)


def convolve_tiles(tiles: Tiles, kernel: Kernel, precision: str, options: KernelOptions) -> Images:
    (side, frames), kernel = tiles.shape[-2:], kernel.astype(operand_type(precision))
    if options.native_convolutions:
        images = tiles.reshape(-1, side, side, frames).astype(kernel.dtype)
        return _native(images, kernel, 1, 0, precision)
    span, flat = side - 1, tiles.reshape(-1, side, side * frames)
    shifted = [
        flat[:, row : row + span, column * frames : (column + span) * frames] for row, column in CORNERS
    ]
    patches = jnp.concatenate([part.astype(kernel.dtype) for part in shifted])
    return _multiply(kernel, patches, precision).reshape(-1, span, span, frames)


def convolve(images: Images, kernel: Kernel, precision: str, options: KernelOptions) -> Images:
    """Convolves at stride 2, with the padding that gives half the size."""
    size, (_, rows, columns, frames) = len(kernel), images.shape
    images, kernel = images.astype(operand_type(precision)), kernel.astype(operand_type(precision))
    if options.native_convolutions:
        return _native(images, kernel, 2, size // 2, precision)
    return _multiply(kernel, _patches(images, size), precision).reshape(-1, rows // 2, columns // 2, frames)


def _native(images: Images, kernel: Kernel, stride: int, margin: int, precision: str) -> Images:
    return lax.conv_general_dilated(
        images,
        kernel,
        (stride, stride),
        [(margin, margin)] * 2,
        dimension_numbers=_AXES,
        precision=product_precision(precision),
    )


def _multiply(kernel: Kernel, patches: Array, precision: str) -> Float[Array, "output place"]:
    matrices = kernel.reshape(len(patches), -1), patches.reshape(len(patches), -1)
    return _product(product_precision(precision), *matrices)


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _product(
    precision: lax.Precision, kernel: Float[Array, "patch output"], patches: Float[Array, "patch place"]
) -> Array:
    return jnp.matmul(kernel.T, patches, precision=precision)


def _product_backward(precision: lax.Precision, saved: tuple, gradient: Array) -> tuple[Array, Array]:
    """Computes both gradients. With the patches on the left, the kernel's takes two thirds of the time."""
    kernel, patches = saved
    return jnp.matmul(patches, gradient.T, precision=precision), jnp.matmul(
        kernel, gradient, precision=precision
    )


_product.defvjp(lambda precision, *matrices: (_product(precision, *matrices), matrices), _product_backward)


@partial(jax.custom_vjp, nondiff_argnums=(1,))
def _patches(images: Images, size: int) -> Float[Array, "patch row column frame"]:
    # Shifting columns and then rows takes half the time of gathering every (row, column) at once.
    padded = jnp.pad(images, [(0, 0), (size // 2,) * 2, (size // 2,) * 2, (0, 0)])
    span = images.shape[1]
    columns = jnp.concatenate([padded[:, :, shift : shift + span : 2] for shift in range(size)])
    return jnp.concatenate([columns[:, shift : shift + span : 2] for shift in range(size)])


def _sum_patches(size: int, saved: None, patches: Array) -> tuple[Images]:
    _, rows, columns, frames = patches.shape
    taps = patches.reshape(size, size, -1, rows, columns * frames)
    parities = _fold(_fold(taps, axis=2, step=1).swapaxes(0, 1), axis=3, step=frames)
    by_pixel = parities.reshape(2, 2, -1, rows, columns, frames).transpose(2, 3, 1, 4, 0, 5)
    return (by_pixel.reshape(-1, 2 * rows, 2 * columns, frames),)


def _fold(taps: Array, axis: int, step: int) -> Array:
    """Moves each tap back along its `axis` to where it was read, and sums the even places and the odd."""
    parities: tuple[list[Array], list[Array]] = ([], [])
    for at, tap in enumerate(taps):
        shift, parity = divmod(at - len(taps) // 2, 2)
        margins = [(shift * step, -shift * step, 0) if n == axis else (0, 0, 0) for n in range(tap.ndim)]
        parities[parity].append(lax.pad(tap, jnp.zeros((), tap.dtype), margins))
    return jnp.stack([reduce(jnp.add, moved) for moved in parities])


_patches.defvjp(lambda *arguments: (_patches(*arguments), None), _sum_patches)
