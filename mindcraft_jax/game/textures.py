"""The colours and patterns of blocks, mines and players."""

from functools import cache

import numpy as np
from jaxtyping import UInt8

from mindcraft_jax.game.vocabulary import MINES

Colour = tuple[int, int, int]
Texture = UInt8[np.ndarray, "8 8 3"]

TEXELS = 8
_ROW, _COLUMN = np.indices((TEXELS, TEXELS))
_RING = np.maximum(abs(2 * _ROW - 7), abs(2 * _COLUMN - 7)) // 2
_PATTERNS = {
    "plain": _RING < 0,
    "dot": _RING <= 1,
    "frame": _RING == 3,
    "checks": (_ROW // 4 + _COLUMN // 4) % 2 == 1,
    "cross": (_ROW // 3 == 1) & (_ROW < 5) | (_COLUMN // 3 == 1) & (_COLUMN < 5),
    "bars": _COLUMN // 2 % 2 == 1,
    "boards": _ROW % 3 == 2,
    "belt": _ROW == 4,
    "eyes": np.isin(_ROW, (2, 3)) & np.isin(_COLUMN, (1, 2, 5, 6)),
}
_WOOLS = {
    "BLACK": (10, 10, 10),
    "BLUE": (20, 50, 255),
    "BROWN": (125, 60, 10),
    "CYAN": (0, 215, 225),
    "GRAY": (105, 105, 105),
    "GREEN": (0, 125, 20),
    "LIME": (130, 255, 0),
    "MAGENTA": (255, 0, 230),
    "ORANGE": (255, 130, 0),
    "RED": (240, 0, 0),
    "WHITE": (255, 255, 255),
    "YELLOW": (255, 245, 0),
}
_SHIRTS = {1: (255, 170, 190), 2: (175, 140, 255)}
_SKIN = (240, 200, 160)
_LOOKS: dict[str, tuple[Colour, str, Colour]] = {
    **{f"{name}_WOOL": (colour, "plain", colour) for name, colour in _WOOLS.items()},
    "COBBLESTONE": ((205, 205, 185), "checks", (50, 55, 45)),
    "DIAMOND_BLOCK": ((110, 200, 255), "dot", (255, 255, 255)),
    "EMERALD_BLOCK": ((0, 255, 130), "frame", (0, 170, 90)),
    "GOLD_BLOCK": ((205, 160, 0), "dot", (255, 240, 140)),
    "IRON_BLOCK": ((225, 225, 240), "bars", (160, 165, 195)),
    "LAPIS_BLOCK": ((0, 15, 135), "cross", (0, 130, 255)),
    "OBSIDIAN": ((60, 0, 100), "dot", (170, 0, 255)),
    "REDSTONE_BLOCK": ((140, 0, 35), "cross", (255, 90, 120)),
    "SOUL_SAND": ((70, 35, 25), "bars", (225, 165, 100)),
    **{
        mine: ((200 - 14 * shade, 165 - 16 * shade, 125 - 13 * shade), "boards", (85, 70, 55))
        for shade, mine in enumerate(MINES)
    },
    **{f"body {player}": (shirt, "belt", (70, 60, 80)) for player, shirt in _SHIRTS.items()},
    "face": (_SKIN, "eyes", (40, 30, 40)),
    "head": (_SKIN, "plain", _SKIN),
}

# Dull, so that only blocks and players are vivid.
FLOOR_COLOURS = ((128, 146, 132), (122, 140, 126))
BENCH_COLOURS = ((160, 156, 140), (150, 146, 130))
WALL_COLOURS = ((140, 154, 168), (130, 144, 158))


@cache
def texture(look: str) -> Texture:
    """Draws the texture of `look`, which is a material, a mine, `body 1`, `body 2`, `face` or `head`."""
    ground, pattern, ink = _LOOKS[look]
    return np.where(_PATTERNS[pattern][..., None], ink, ground).astype(np.uint8)
