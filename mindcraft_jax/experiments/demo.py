"""The whole job on simulated games, small enough for a few minutes on two cores."""

import itertools
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm

from mindcraft_jax.config_files import load_config
from mindcraft_jax.data.building import build
from mindcraft_jax.evaluation.scoring import evaluate
from mindcraft_jax.game.writing import write_release_game
from mindcraft_jax.metrics.scores import Scores
from mindcraft_jax.sim.simulation import simulate_game
from mindcraft_jax.training.trainer import train

SMALL_BERT = "google/bert_uncased_L-2_H-128_A-2"
GAMES = 64
# Games of one padded length, so that the CNN compiles once.
_SECONDS = range(257, 513)

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DemoRun:
    title: str
    workdir: Path
    scores: Scores


def run_demo(workdir: Path) -> list[DemoRun]:
    """Running it again in the same folder continues where it stopped."""
    _log.info("Simulating %d games with video", GAMES)
    _write_games(workdir / "games")
    _log.info("Building the dataset")
    build(workdir / "games", workdir / "data", text_encoder=SMALL_BERT)
    small = {"width": 128, "epochs": 2, "text_encoder": SMALL_BERT}
    models: dict[str, tuple[str, dict[str, Any]]] = {
        "transformer": ("The paper's Transformer, made small, on dialogue and video", small),
        "grounded": ("The grounded model, on dialogue", {"weight_decay": 0.005}),
    }
    runs = []
    for preset, (title, settings) in models.items():
        _log.info("Training: %s. The first step also compiles.", title)
        train(load_config(preset, **settings), workdir / "data", workdir / preset)
        runs.append(DemoRun(title, workdir / preset, evaluate(workdir / preset)))
    return runs


def _write_games(folder: Path) -> None:
    fitting = (
        index for index in itertools.count() if simulate_game(0, index, video=False).game.seconds in _SECONDS
    )
    for index in tqdm(itertools.islice(fitting, GAMES), total=GAMES, unit="game", disable=None):
        game = simulate_game(0, index).game
        write_release_game(game, folder / "main_logs" / game.name)
