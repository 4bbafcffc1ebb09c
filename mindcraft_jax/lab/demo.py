"""The whole job on simulated games, small enough for a few minutes on two cores."""

import dataclasses
import itertools
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tqdm import tqdm

from mindcraft_jax.config.files import load_config
from mindcraft_jax.data.builder import build
from mindcraft_jax.experiments.single_run import train
from mindcraft_jax.game.formats.writing import write_transcript
from mindcraft_jax.game.types import Game
from mindcraft_jax.lab.sim.simulation import simulate_game

SMALL_BERT = "google/bert_uncased_L-2_H-128_A-2"
GAMES = {"test": 100, "validation": 50, "train": 350}
FILMED_GAMES = 10
"""The first test games have video, for the report's viewer. Training on video is too slow for a demo."""
SECONDS = range(257, 513)
"""Each padded length compiles anew, so the games are all of one."""

MODELS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "grounded": ("The grounded model", "grounded", {"epochs": 10, "weight_decay": 0.001}),
    "transformer": (
        "The paper's Transformer, made small",
        "transformer",
        {"inputs": "D", "text_encoder": SMALL_BERT, "width": 128, "batch_size": 8, "epochs": 10},
    ),
}
"""Each run's title, preset and settings, by the name of its folder."""

_log = logging.getLogger(__name__)


def run_demo(workdir: Path) -> dict[str, Path]:
    """Simulates games, builds a dataset and trains each model on it. Returns the runs' folders by title.

    Running it again in the same folder continues where it stopped.
    """
    games, dataset, count = workdir / "games.jsonl", workdir / "dataset", sum(GAMES.values())
    _log.info("Simulating %d games", count)
    write_transcript(tqdm(_games(), total=count, unit="game", disable=None), games)
    _log.info("Building the dataset")
    build(games, dataset, text_encoder=SMALL_BERT)
    runs = {}
    for name, (title, preset, settings) in MODELS.items():
        _log.info("Training: %s", title)
        runs[title] = workdir / "runs" / name
        train(load_config(preset, **settings), dataset, runs[title])
    return runs


def _games() -> Iterator[Game]:
    """Yields the first simulated games of a suitable length, each with its split."""
    played = ((index, simulate_game(0, index, video=False).game) for index in itertools.count())
    fitting = ((index, game) for index, game in played if game.seconds in SECONDS)
    splits = (split for split, count in GAMES.items() for _ in range(count))
    for position, (split, (index, game)) in enumerate(zip(splits, fitting, strict=False)):
        if position < FILMED_GAMES:
            game = simulate_game(0, index).game
        yield dataclasses.replace(game, split=split)
