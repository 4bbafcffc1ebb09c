"""Synthetic games of the real ones' shape, and the measuring that the benchmarks share."""

import os
import platform
import random
import resource
import zlib
from collections.abc import Sequence
from pathlib import Path
from statistics import NormalDist

import numpy as np

from mindcraft_jax import Belief, Game, Plan, PlanNode, Report, TextEncoder, Utterance, Video
from mindcraft_jax.game.vocabulary import ANSWERS, KINDS, MATERIALS, MINES, TOOLS, WORDINGS

MEAN_STEPS, MEAN_UTTERANCES, MEAN_PAIRS = 443, 20, 4
TEXT_ENCODER = "benchmarks.workload:RandomText"


class RandomText(TextEncoder):
    """Vectors of bert-large's width. Both sides read theirs from a cache, so BERT is not what is timed."""

    width = 1024

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        vectors = [
            np.random.default_rng(zlib.crc32(text.encode())).uniform(-1, 1, self.width) for text in texts
        ]
        return np.array(vectors, np.float32).reshape(-1, self.width)


def game_lengths(count: int) -> list[int]:
    """Evenly spaced quantiles of a log-normal, scaled to the real mean."""
    spread = np.exp([NormalDist(0, 0.55).inv_cdf((at + 0.5) / count) for at in range(count)])
    return np.rint(spread * MEAN_STEPS / spread.mean()).astype(int).tolist()


def synthetic_game(
    number: int, steps: int, *, noise: int = 16, cameras: Sequence[str] = ("player1", "player2")
) -> Game:
    rng, share = random.Random(number), steps / MEAN_STEPS
    seconds = sorted(rng.sample(range(steps), round(MEAN_UTTERANCES * share)))
    lines = tuple(Utterance(second, rng.choice((1, 2)), f"line {second}") for second in seconds)
    pairs, reports = max(round(MEAN_PAIRS * share), 1), []
    for at, materials in enumerate(
        rng.sample([(a, b, None) for a in MATERIALS for b in MATERIALS], pairs), 1
    ):
        # A real game ends, on average, half a popup's interval after its last one.
        popup = Report(
            steps - 38 - (steps - 38) * (pairs - at) // pairs,
            1,
            *(Belief(rng.choice(WORDINGS), m) for m in materials),
        )
        for report in (popup, popup.mirrored()):
            asked = {kind: report.belief(kind) for kind in KINDS}
            answered = (
                Belief(one.about, one.material, rng.choice(ANSWERS[kind])) for kind, one in asked.items()
            )
            reports.append(Report(report.second, report.player, *answered))
    names = rng.sample(MATERIALS, 8)
    nodes = tuple(
        PlanNode(name, TOOLS[0], (names[at + 1], names[at + 2]))
        if at < 5
        else PlanNode(name, TOOLS[0], mine=MINES[at - 5])
        for at, name in enumerate(names)
    )

    def frames() -> np.ndarray:
        pixels = np.random.default_rng(number)
        tiles = pixels.integers(0, 240, (steps, 4, 1, 3), np.uint8).repeat(24, 1).repeat(96, 2)
        return tiles + pixels.integers(0, noise, tiles.shape, np.uint8) if noise else tiles

    videos = dict.fromkeys(cameras, Video(steps, frames))
    return Game(
        f"synthetic{number}",
        steps,
        lines,
        tuple(reports),
        Plan(nodes, nodes, nodes),
        videos,
        split="train",
        simulated=True,
    )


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
