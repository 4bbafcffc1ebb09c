"""How much of each material's colour a frame shows."""

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, UInt8

from mindcraft_jax.game.vocabulary import MATERIALS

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
_SPREAD = 25.0
_NOTICEABLE_PIXELS = 3.0


class ColourDetector(nnx.Module):
    def __init__(self) -> None:
        # Offsets from the starting point, which is then where weight decay pulls.
        self.shift = nnx.Param(jnp.zeros((len(MATERIALS), 3)))
        self.log_sharpness = nnx.Param(jnp.zeros(len(MATERIALS)))

    def __call__(self, frames: UInt8[Array, "step 96 96 3"]) -> Float[Array, "step 21 region"]:
        """From 0 to 1, for the whole frame, its middle, and its bottom quarter, where a held block shows."""
        pixels = frames[:, _STRIDE // 2 :: _STRIDE, _STRIDE // 2 :: _STRIDE] / _SPREAD
        side = pixels.shape[1]
        pixels = pixels.reshape(len(frames), -1, 3)
        colours = jnp.array([_COLOURS[name] for name in MATERIALS]) / _SPREAD + self.shift[...]
        distance = sum(jnp.square(pixels[:, None, :, at] - colours[:, at, None]) for at in range(3))
        alike = jnp.exp(-distance * jnp.exp(self.log_sharpness[...])[:, None] / 2) * pixels.any(-1)[:, None]
        row, column = jnp.divmod(jnp.arange(side * side), side)
        middle = (jnp.abs(row - side / 2 + 0.5) < side / 4) & (jnp.abs(column - side / 2 + 0.5) < side / 4)
        regions = jnp.stack([row >= 0, middle, row >= 3 * side // 4], -1).astype(jnp.float32)
        return jnp.tanh(alike @ regions / _NOTICEABLE_PIXELS)
