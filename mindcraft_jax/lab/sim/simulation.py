"""Plays whole games between scripts, models or other agents, and writes them in the release layout."""

import logging
import operator
import os
import tempfile
import threading
from collections import Counter, deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm

from mindcraft_jax import storage
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.formats.options import ReadOptions
from mindcraft_jax.game.formats.reading import Search
from mindcraft_jax.game.types import CAMERAS, Game
from mindcraft_jax.lab.llm.sending import in_threads
from mindcraft_jax.lab.sim.agents.specs import SCRIPTED, Spec
from mindcraft_jax.lab.sim.recording import COLLECTION, Moment, Recording, remove_partial_games, write_game
from mindcraft_jax.lab.sim.series import Series
from mindcraft_jax.lab.sim.team import Team
from mindcraft_jax.lab.sim.truth import read_recording
from mindcraft_jax.lab.sim.world import TalkBudget

_MOST_GAMES = 1_000_000
_HIGHEST_SEED = 2**64 - 1
_MODEL_WORKERS = 4

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SimulatedGame:
    game: Game
    truth: tuple[Moment, ...]
    """One for each second."""


def simulate_game(
    seed: int,
    index: int,
    *,
    video: bool = True,
    plans: str = "tree",
    complexity: tuple[int, int] | None = None,
) -> SimulatedGame:
    """Plays one game between two scripted players.

    Args:
        seed: Chooses the series of games.
        index: The game's place in that series, from 0.
        video: Whether to render frames. It changes nothing else about a game.
        plans: `tree` for this project's plan generator, or `authors` for the paper's.
        complexity: The fewest and most recipes besides the goal's, for the authors' generator.

    Returns:
        The `game`, and its `truth`: the world's state and both players' beliefs at each second.
    """
    series = Series(_whole(seed, "seed", 0, _HIGHEST_SEED), plans, complexity, Team([SCRIPTED, SCRIPTED]))
    recording = series.play(index := _whole(index, "game's index", 0, _MOST_GAMES - 1))
    return SimulatedGame(series.game(index, recording, video=video), tuple(recording.truth))


def simulate(
    out: str | os.PathLike[str],
    games: int,
    *,
    seed: int = 0,
    video: bool = True,
    plans: str = "tree",
    complexity: tuple[int, int] | None = None,
    player1: Spec = SCRIPTED,
    player2: Spec = SCRIPTED,
    gaps: tuple[int, int] | None = None,
    talk_budget: TalkBudget = None,
    workers: int | None = None,
    **options: Any,
) -> None:
    """Writes simulated games into `out/main_logs`, each with its truth file. No file is ever replaced.

    Args:
        out: A local folder. It may hold some of these very games already, and no others.
        games: How many games to write, from the first of the series.
        seed: Chooses the series of deals, which is the same whoever plays.
        video: Whether to render frames. It changes nothing else about a game.
        plans: `tree` for this project's plan generator, or `authors` for the paper's.
        complexity: The fewest and most recipes besides the goal's, for the authors' generator.
        player1: `scripted`, `llm:MODEL@URL`, or a subclass of `Player`, itself or as `module:Class`.
        player2: The same for the other seat.
        gaps: How many recipes player 1 and player 2 lack, for the authors' generator.
        talk_budget: The words that each player may send in a game, or a pair of such numbers.
        workers: How many games are played at once, in threads. The default is 4 with a model, and else 1.
        **options: For language models: the files `prompt` and `rules`, and `parameters`, `max_requests`,
            `retries`, `timeout` and `reuse_replies`.
    """
    games, team = _whole(games, "number of games", 1, _MOST_GAMES), Team([player1, player2], **options)
    series = Series(_whole(seed, "seed", 0, _HIGHEST_SEED), plans, complexity, team, gaps, talk_budget)
    usual_workers = _MODEL_WORKERS if team.has_model else 1
    workers = _whole(usual_workers if workers is None else workers, "number of workers", 1, 1000)
    if storage.is_remote(out):
        raise MindCraftError(f"{out}: games can only be written to a local folder.")
    folders = [Path(out, COLLECTION, series.name(index)) for index in range(games)]
    written = _written_games(Path(out), folders, series)
    remove_partial_games(Path(out, COLLECTION))
    totals, counting, stopped = Counter[str](), threading.Lock(), threading.Event()

    def write(index: int) -> None:
        if stopped.is_set():
            return
        folder = folders[index]
        # An agent might not play the same game again, so its frames are drawn from the truth file.
        stored = read_recording(written[index], folder) if index in written else None
        recording = stored or series.play(index, makers)
        filmed = len(list(folder.glob("*.npz"))) == len(CAMERAS)
        write_game(series.game(index, recording, video=video and not filmed), recording, folder)
        with counting:
            totals.update(_figures(recording))
            bar.update()

    def stop() -> None:
        stopped.set()
        team.cancel()

    with team.seated(Path(out)) as makers, tqdm(total=games, desc="Simulating", unit="game") as bar:
        if workers > 1:
            in_threads(write, deque(range(games)), workers, stop)
        else:
            for index in range(games):
                write(index)
    if not series.usual:
        _log_totals(totals, games)


def _figures(recording: Recording) -> Counter[str]:
    return sum(map(Counter, recording.counts), Counter(goals=int(recording.goal_second is not None)))


def _log_totals(totals: Counter[str], games: int) -> None:
    _log.info("The goal was reached in %d of %d games.", totals["goals"], games)
    if totals["requests"]:
        _log.info(
            "They took %d requests, with %d bad replies, and %d prompt and %d completion tokens.",
            *(totals[key] for key in ("requests", "bad_replies", "prompt_tokens", "completion_tokens")),
        )


def _written_games(out: Path, folders: Sequence[Path], series: Series) -> dict[int, Game]:
    """The games in `out` that are not to be played again, by index. One of another series is an error."""
    if not out.exists():
        return {}
    if not out.is_dir():
        raise MindCraftError(f"{out}: this is a file. Give a folder for the games.")
    indices = {folder.name: index for index, folder in enumerate(folders)}
    options, written = ReadOptions(video=False), {}
    with tempfile.TemporaryDirectory(prefix="mindcraft-") as scratch:
        search = Search(options, Path(scratch))
        search.add(out)
        for source in search.sources:
            index, same = indices.get(source.name), False
            with suppress(MindCraftError):
                if index is not None and source.files[0].parent.resolve() == folders[index].resolve():
                    game = source.read(options)
                    if series.usual:
                        again = series.game(index, series.play(index), video=False)
                        same = game.unlabelled() == again.unlabelled()
                    else:
                        written[index], same = game, any(folders[index].glob("truth_*.json.gz"))
            if not same:
                raise MindCraftError(
                    f"{source.location} is not one of the games to write (seed {series.seed}, count "
                    f"{len(folders)}, and these players and settings). "
                    "Nothing was written. Give a folder that holds no other games."
                )
    return written


def _whole(value: Any, what: str, low: int, high: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or not low <= value <= high:
        raise MindCraftError(f"The {what} must be a whole number from {low} to {high}, not {value!r}.")
    return operator.index(value)
