"""A video as one JPEG of frames in a grid, thinned to fit its share of the page."""

import io
import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from mindcraft_jax.game.types import FRAME_SHAPE, FRAME_SIZE, Frames

COLUMNS = 32
_MOST_FRAMES = 1024  # a browser holds 38 MB for a sheet this large
_SAMPLE = 16


class Sheet(NamedTuple):
    seconds: Sequence[int]
    """Of its frames, row by row."""
    stride: int
    jpeg: bytes


def make_sheet(frames: Frames, budget: float, popups: Collection[int]) -> Sheet:
    """Evenly spaced frames within `budget` bytes. The first, and those at `popups`, are kept at any cost."""
    steps = len(frames)
    sample = frames[:: math.ceil(steps / _SAMPLE)]
    whole = len(_jpeg(sample)) / len(sample) * steps
    stride = math.ceil(max(whole / budget, steps / _MOST_FRAMES))
    while True:
        seconds = sorted({*range(0, steps, stride), *(second for second in popups if 0 <= second < steps)})
        jpeg = _jpeg(frames[seconds])
        if len(jpeg) <= budget or stride >= steps:
            return Sheet(seconds, stride, jpeg)
        stride = math.ceil(stride * len(jpeg) / budget)


def _jpeg(frames: Frames) -> bytes:
    columns, rows = min(len(frames), COLUMNS), math.ceil(len(frames) / COLUMNS)
    padded = np.zeros((rows * columns, *FRAME_SHAPE), np.uint8)
    padded[: len(frames)] = frames
    grid = padded.reshape(rows, columns, *FRAME_SHAPE).swapaxes(1, 2).reshape(rows * FRAME_SIZE, -1, 3)
    file = io.BytesIO()
    # Colour tells the blocks apart, so it keeps its full resolution. `optimize` fails on busy frames.
    Image.fromarray(grid).save(file, "JPEG", quality=70, subsampling=0)
    return file.getvalue()
