"""The whole job on simulated games, small enough for a few minutes on two cores."""

import itertools
import logging
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from mindcraft_jax.config.config import Config
from mindcraft_jax.config.files import load_config
from mindcraft_jax.data.builder import build
from mindcraft_jax.evaluation.evaluate import evaluate
from mindcraft_jax.experiments.single_run import train
from mindcraft_jax.game.formats.writing import write_release_game
from mindcraft_jax.lab.sim.simulation import simulate_game
from mindcraft_jax.tasks.scores import Scores

SMALL_BERT = "google/bert_uncased_L-2_H-128_A-2"
FILMED_GAMES, UNFILMED_GAMES = 25, 200
# Each padded length compiles anew, so a dataset's games are of similar length. Filmed ones are the shorter.
_FILMED_SECONDS, _UNFILMED_SECONDS = range(151, 257), range(151, 513)

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DemoRun:
    title: str
    workdir: Path
    data_dir: Path
    scores: Scores


def run_demo(workdir: Path) -> tuple[DemoRun, DemoRun]:
    """Video is slow on a CPU, so it gets a few games, and the grounded model gets many without it.

    Running it again in the same folder continues where it stopped.
    """
    _log.info("Simulating %d short games with video, and %d without", FILMED_GAMES, UNFILMED_GAMES)
    write_games(workdir / "games", FILMED_GAMES, _FILMED_SECONDS, seed=0, video=True)
    write_games(workdir / "games-without-video", UNFILMED_GAMES, _UNFILMED_SECONDS, seed=1, video=False)
    _log.info("Building the datasets")
    build(workdir / "games", workdir / "data", text_encoder=SMALL_BERT)
    build(workdir / "games-without-video", workdir / "data-without-video")
    transformer = _run(
        f"The paper's Transformer, made small, on the dialogue and video of {FILMED_GAMES} games",
        load_config("transformer", width=128, epochs=2, text_encoder=SMALL_BERT),
        workdir / "data",
        workdir / "transformer",
    )
    grounded = _run(
        f"The grounded model, on the dialogue of {UNFILMED_GAMES} games",
        load_config("grounded", epochs=15, weight_decay=0.002),
        workdir / "data-without-video",
        workdir / "grounded",
    )
    return transformer, grounded


def write_games(folder: Path, count: int, seconds: range, *, seed: int, video: bool) -> None:
    """Writes the seed's first `count` games whose length is in `seconds`."""
    played = ((index, simulate_game(seed, index, video=False).game) for index in itertools.count())
    fitting = itertools.islice(((index, game) for index, game in played if game.seconds in seconds), count)
    for index, game in tqdm(fitting, total=count, unit="game", disable=None):
        write_release_game(
            simulate_game(seed, index).game if video else game, folder / "main_logs" / game.name
        )


def _run(title: str, config: Config, data_dir: Path, workdir: Path) -> DemoRun:
    _log.info("Training: %s. The first step also compiles.", title)
    train(config, data_dir, workdir)
    return DemoRun(title, workdir, data_dir, evaluate(workdir))
