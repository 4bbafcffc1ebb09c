"""Videos as JPEG sprite sheets, cut down to a budget."""

import io
import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from mindcraft_jax.game.types import FRAME_SHAPE, FRAME_SIZE, PLAYERS, Frames, Game, Video

FRAME_BUDGET = 24_000_000
"""Bytes of JPEG for all games together. Base64 adds a third."""
COLUMNS = 32
_MOST_FRAMES = 1024  # a browser holds 38 MB for a sheet this large
_SAMPLE = 16


class Sheet(NamedTuple):
    seconds: Sequence[int]
    """Of its frames, row by row."""
    stride: int
    steps: int
    """Of the whole video."""
    jpeg: bytes


Sheets = Mapping[tuple[str, int], Sheet]
"""By game and player."""


def game_sheets(game: Game, all_seconds: int) -> Sheets:
    """Makes each player's sheet, within its share of the budget of `all_seconds` of video."""
    answered = [report.second for report in game.reports]
    return {
        (game.name, player): make_sheet(video.load(), FRAME_BUDGET * video.steps / all_seconds, answered)
        for player, video in first_person(game).items()
    }


def first_person(game: Game) -> dict[int, Video]:
    videos = {player: game.videos.get(f"player{player}") for player in PLAYERS}
    return {player: video for player, video in videos.items() if video and video.steps}


def make_sheet(frames: Frames, budget: float, popups: Collection[int]) -> Sheet:
    """Packs evenly spaced frames into `budget` bytes. The first and those at `popups` always stay."""
    steps = len(frames)
    sample = frames[:: math.ceil(steps / _SAMPLE)]
    whole = len(_jpeg(sample)) / len(sample) * steps
    stride = math.ceil(max(whole / budget, steps / _MOST_FRAMES))
    while True:
        seconds = sorted({*range(0, steps, stride), *(second for second in popups if 0 <= second < steps)})
        jpeg = _jpeg(frames[seconds])
        if len(jpeg) <= budget or stride >= steps:
            return Sheet(seconds, stride, steps, jpeg)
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
