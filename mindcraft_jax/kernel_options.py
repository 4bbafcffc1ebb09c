"""How the kernels arrange their work on each kind of device. These options change results only by rounding.

This is the one place that asks which device there is. `docs/performance.md` has the measurements.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace

import jax


@dataclass(frozen=True)
class KernelOptions:
    lengths: tuple[int, ...]
    """The lengths that views are padded to. Each one that is used is compiled, and on a GPU also tuned."""
    one_length: bool
    """Whether all views take the longest of `lengths` that any needs. Loops then skip the padding."""
    chunk_frames: int
    """Frames are encoded this many at a time, and chunks that are only padding are skipped."""
    cache_bound: bool
    """Whether to keep small copies apart from the arithmetic, where XLA would fuse them into slow loops."""
    native_convolutions: bool
    """If false, convolutions are computed as matrix products."""
    unrolled_steps: int
    """A recurrence takes this many steps between checks of whether it has passed the last question.

    On a GPU each check makes the host wait for the device. More steps take longer to compile.
    """
    prediction_batch: int
    """The most views to predict for at once on a device. A recurrence reads its kernel once for all."""


_GPU = KernelOptions(
    lengths=(512, 1792),  # the longest game of the released dataset has 1,646 steps
    one_length=True,
    chunk_frames=256,
    cache_bound=False,
    native_convolutions=True,
    unrolled_steps=16,
    prediction_batch=16,
)
KERNEL_OPTIONS = {
    "cpu": KernelOptions(
        lengths=(256, 384, 512, 768),
        one_length=False,
        chunk_frames=16,
        cache_bound=True,
        native_convolutions=False,
        unrolled_steps=1,
        prediction_batch=1,
    ),
    "gpu": _GPU,
    # On a TPU a loop's copies cost more than the padding does, so nearly every view is one chunk.
    "tpu": replace(
        _GPU,
        lengths=(256, 384, 512, 640, 768, 1024, 1536),
        one_length=False,
        chunk_frames=2048,
        unrolled_steps=8,
    ),
}
_target: ContextVar[str | None] = ContextVar("platform", default=None)


def kernel_options(platform: str | None = None) -> KernelOptions:
    """Returns a platform's options: by default the one being built for, or else the one that JAX found."""
    return KERNEL_OPTIONS.get(platform or _target.get() or jax.default_backend(), KERNEL_OPTIONS["gpu"])


@contextmanager
def building_for(platform: str | None) -> Iterator[None]:
    """Gives this platform's options to the layers that are made inside, even without such a device."""
    token = _target.set(platform)
    try:
        yield
    finally:
        _target.reset(token)
