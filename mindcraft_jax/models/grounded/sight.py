"""How much of each material's colour a frame shows."""

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float, UInt8

from mindcraft_jax.game.types import FRAME_SHAPE
from mindcraft_jax.game.vocabulary import MATERIALS
from mindcraft_jax.kernel_options import KernelOptions
from mindcraft_jax.models.kernels.chunking import chunked, map_chunks
from mindcraft_jax.models.layers import contract

# Where learning starts: roughly the colour that each name suggests.
_COLOURS = {
    "BLACK_WOOL": (25, 25, 25),
    "BLUE_WOOL": (50, 60, 200),
    "BROWN_WOOL": (115, 70, 40),
    "COBBLESTONE": (130, 130, 130),
    "CYAN_WOOL": (20, 160, 170),
    "DIAMOND_BLOCK": (110, 235, 230),
    "EMERALD_BLOCK": (40, 205, 110),
    "GOLD_BLOCK": (240, 195, 50),
    "GRAY_WOOL": (80, 80, 85),
    "GREEN_WOOL": (60, 120, 30),
    "IRON_BLOCK": (210, 210, 210),
    "LAPIS_BLOCK": (30, 60, 140),
    "LIME_WOOL": (130, 220, 30),
    "MAGENTA_WOOL": (210, 60, 200),
    "OBSIDIAN": (35, 15, 60),
    "ORANGE_WOOL": (245, 125, 20),
    "REDSTONE_BLOCK": (180, 20, 10),
    "RED_WOOL": (210, 45, 45),
    "SOUL_SAND": (85, 65, 50),
    "WHITE_WOOL": (245, 245, 245),
    "YELLOW_WOOL": (250, 230, 50),
}
_STRIDE = 6
_SIDE = FRAME_SHAPE[0] // _STRIDE
_CHUNK_FRAMES = 64
_SPREAD = 25.0
_NOTICEABLE_PIXELS = 3.0


class ColourDetector(nnx.Module):
    def __init__(self, options: KernelOptions | None) -> None:
        self.options = options
        # Offsets from the starting point, which is then where weight decay pulls.
        self.shift = nnx.Param(jnp.zeros((len(MATERIALS), 3)))
        self.log_sharpness = nnx.Param(jnp.zeros(len(MATERIALS)))

    def __call__(
        self, frames: UInt8[Array, "view step 96 96 3"], mask: Bool[Array, "view step"]
    ) -> Float[Array, "view step 21 region"]:
        """Measures each material's colour, from 0 to 1, in three regions of each frame.

        They are the whole frame, its middle, and its bottom quarter, where a held block shows.
        """
        colours = jnp.array([_COLOURS[name] for name in MATERIALS]) / _SPREAD + self.shift[...]
        weights = colours, jnp.exp(self.log_sharpness[...])
        pixels = frames[:, :, _STRIDE // 2 :: _STRIDE, _STRIDE // 2 :: _STRIDE]
        pixels = jnp.moveaxis(pixels.reshape(mask.size, _SIDE**2, 3), -1, 1)
        if self.options and self.options.cache_bound:
            real = chunked(mask.ravel(), _CHUNK_FRAMES).any(1)
            seen = map_chunks(_detect, weights, chunked(pixels, _CHUNK_FRAMES), real, self.options)
        else:
            seen, _ = _detect(weights, pixels, None)
        return seen.reshape(*mask.shape, len(MATERIALS), -1)


def _detect(
    weights: tuple[Array, Array], pixels: UInt8[Array, "frame 3 pixel"], residuals: None
) -> tuple[Float[Array, "frame 21 region"], None]:
    colours, sharpness = weights
    distance = sum(jnp.square(pixels[:, None, at] / _SPREAD - colours[:, at, None]) for at in range(3))
    alike = jnp.exp(-distance * sharpness[:, None] / 2) * pixels.any(1)[:, None]
    row, column = np.divmod(np.arange(_SIDE**2), _SIDE)
    middle = (abs(row - _SIDE / 2 + 0.5) < _SIDE / 4) & (abs(column - _SIDE / 2 + 0.5) < _SIDE / 4)
    regions = np.stack([row >= 0, middle, row >= 3 * _SIDE // 4], -1).astype(np.float32)
    return jnp.tanh(
        contract("fmp,pr->fmr", alike, jnp.array(regions), precision="float32") / _NOTICEABLE_PIXELS
    ), None
