"""Synthetic games of the real ones' shape, and the measuring that the benchmarks share."""

import os
import platform
import resource
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from mindcraft_jax import Game, TextEncoder, Video
from mindcraft_jax.experiments.estimation.assumed_games import assumed_game, game_lengths

TEXT_ENCODER = "benchmarks.workload:RandomText"


class RandomText(TextEncoder):
    """Vectors of bert-large's width. Both sides read theirs from a cache, so BERT is not what is timed."""

    width = 1024

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        vectors = [
            np.random.default_rng(zlib.crc32(text.encode())).uniform(-1, 1, self.width) for text in texts
        ]
        return np.array(vectors, np.float32).reshape(-1, self.width)


def synthetic_game(number: int, steps: int, *, noise: int = 16) -> Game:
    def frames() -> np.ndarray:
        pixels = np.random.default_rng(number)
        tiles = pixels.integers(0, 240, (steps, 4, 1, 3), np.uint8).repeat(24, 1).repeat(96, 2)
        return tiles + pixels.integers(0, noise, tiles.shape, np.uint8) if noise else tiles

    return replace(
        assumed_game(number, steps), videos=dict.fromkeys(("player1", "player2"), Video(steps, frames))
    )


def synthetic_games(count: int, **options: int) -> list[Game]:
    return [synthetic_game(number, steps, **options) for number, steps in enumerate(game_lengths(count))]


def peak_host_megabytes() -> float:
    # On Linux, ru_maxrss starts at the parent's peak.
    status = Path("/proc/self/status")
    if status.exists():
        return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.split(":")[1].strip() for line in lines if line.startswith("model name")]
    return f"{names[0] if names else platform.machine()}, {os.cpu_count()} cores"
