"""Convolution at stride 2, with frames on the last axis, in a form for each kind of device."""

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

Images = Float[Array, "channel row column frame"]
Kernel = Float[Array, "output size size channel"]
Patches = Float[Array, "patch row column frame"]


def native_convolution(images: Images, kernel: Kernel) -> Images:
    padding = [(_padding(kernel),) * 2] * 2
    return lax.conv_general_dilated(
        images, kernel, (2, 2), padding, dimension_numbers=("CHWN", "OHWI", "CHWN")
    )


@jax.custom_vjp
def matmul_convolution(images: Images, kernel: Kernel) -> Images:
    """The same result from matrix products, which XLA runs several times faster on a CPU."""
    return _forward(images, kernel)[0]


def _padding(kernel: Kernel) -> int:
    return (kernel.shape[1] - 1) // 2


def _patches(images: Images, size: int, stride: int, padding: int) -> Patches:
    # Shifting columns and then rows takes half the time of gathering every (row, column) at once.
    padded = jnp.pad(images, [(0, 0), (padding,) * 2, (padding,) * 2, (0, 0)])
    span = padded.shape[1] - size + 1
    columns = jnp.concatenate([padded[:, :, shift : shift + span : stride] for shift in range(size)])
    return jnp.concatenate([columns[:, shift : shift + span : stride] for shift in range(size)])


def _multiply(kernel: Kernel, patches: Patches) -> Images:
    product = kernel.reshape(len(kernel), -1) @ patches.reshape(len(patches), -1)
    return product.reshape(-1, *patches.shape[1:])


def _forward(images: Images, kernel: Kernel) -> tuple[Images, tuple[Patches, Kernel]]:
    patches = _patches(images, kernel.shape[1], 2, _padding(kernel))
    return _multiply(kernel, patches), (patches, kernel)


def _backward(saved: tuple[Patches, Kernel], gradient: Images) -> tuple[Images, Kernel]:
    patches, kernel = saved
    outputs, size, _, channels = kernel.shape
    _, rows, columns, frames = gradient.shape
    kernel_gradient = gradient.reshape(outputs, -1) @ patches.reshape(len(patches), -1).T

    # Each of the four parities of (row, column) gets its gradient from a 3x3 convolution at stride 1.
    margin = (2 - _padding(kernel), 4 + _padding(kernel) - size)
    taps = jnp.pad(kernel, [(0, 0), margin, margin, (0, 0)]).reshape(outputs, 3, 2, 3, 2, channels)
    by_parity = taps[:, ::-1, :, ::-1].transpose(2, 4, 5, 1, 3, 0).reshape(4 * channels, 3, 3, outputs)
    spread = _multiply(by_parity, _patches(gradient, 3, 1, 1))
    spread = spread.reshape(2, 2, channels, rows, columns, frames).transpose(2, 3, 0, 4, 1, 5)
    return spread.reshape(channels, 2 * rows, 2 * columns, frames), kernel_gradient.reshape(kernel.shape)


matmul_convolution.defvjp(_forward, _backward)
