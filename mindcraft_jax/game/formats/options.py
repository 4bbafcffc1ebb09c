"""How strictly games are read, and how large their files may be."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from mindcraft_jax.errors import MindCraftError


class Limit(NamedTuple):
    default: int
    unit: str


GAME_SECONDS = Limit(6 * 3600, "seconds a game")
VIDEO_FRAMES = Limit(250_000, "frames a video")
FRAME_PIXELS = Limit(4096 * 4096, "pixels a frame")
TEXT_BYTES = Limit(64 * 2**20, "bytes a text file")
LINE_CHARACTERS = Limit(2**20, "characters a line")
JSON_DEPTH = Limit(32, "levels of JSON nesting")
UNPACKED_BYTES = Limit(4 * 2**30, "bytes unpacked")


class LimitError(MindCraftError):
    """The input is too large. Unlike a damaged video, it is never skipped with a warning."""


@dataclass(frozen=True)
class ReadOptions:
    """How games are read.

    Attributes:
        strict: Makes each warning an error.
        limit_scale: Multiplies every limit on the size of the input.
        video: If false, no video is opened and `Game.videos` is empty.
        gif_delays: Times a GIF in the release layout by its delays, not by the authors' guessed frame rate.
    """

    strict: bool = False
    limit_scale: float = 1.0
    video: bool = True
    gif_delays: bool = False

    def __post_init__(self) -> None:
        if not 0 < self.limit_scale <= 1e6:
            raise MindCraftError(f"The limit scale must be above 0 and at most 1e6, not {self.limit_scale}.")

    def allowed(self, limit: Limit) -> int:
        return math.ceil(limit.default * self.limit_scale)

    def enforce(self, limit: Limit, amount: float, where: str) -> None:
        if amount > self.allowed(limit):
            raise LimitError(
                f"{where}: over the limit of {self.allowed(limit):,} {limit.unit}. "
                "--limit-scale raises the limits."
            )


DEFAULT_OPTIONS = ReadOptions()
