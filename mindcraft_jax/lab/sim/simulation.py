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
from mindcraft_jax.lab.llm.client import PromptRefused
from mindcraft_jax.lab.llm.sending import in_threads
from mindcraft_jax.lab.sim.agents.specs import SCRIPTED, MakePlayer, Spec
from mindcraft_jax.lab.sim.recording import COLLECTION, FINISHED, Moment, remove_partial_games, write_game
from mindcraft_jax.lab.sim.series import Series
from mindcraft_jax.lab.sim.team import Team
from mindcraft_jax.lab.sim.truth import read_recording
from mindcraft_jax.lab.sim.world import TalkBudget
from mindcraft_jax.lab.teams.record import ENDINGS, MISSING, OLDER_GAMES, SEED, TeamRecord

_MOST_GAMES = 1_000_000
_HIGHEST_SEED = 2**64 - 1
_MODEL_WORKERS = 4
_UNKNOWN_CODE = "not known for the first games"

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SimulatedGame:
    """A game, and what was true in it."""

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
    series = Series(
        _whole_number(seed, "seed", 0, _HIGHEST_SEED), plans, complexity, Team([SCRIPTED, SCRIPTED])
    )
    recording = series.play(index := _whole_number(index, "game's index", 0, _MOST_GAMES - 1))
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
    allow_edits: bool = False,
    **options: Any,
) -> None:
    """Writes simulated games into `out/main_logs`, and how each ended into `out/team.json`.

    No game is ever replaced. If a server fails, this raises an error, and the same call plays the rest.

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
        allow_edits: Whether to add games to `out` although the code of a player has changed.
        **options: For language models: the files `prompt` and `rules`, `parameters` and `max_requests`; a
            dict of those for one seat alone, as `options1` or `options2`; and `retries`, `timeout`,
            `reuse_replies` and `keep_going`.
    """
    games, team = _whole_number(games, "number of games", 1, _MOST_GAMES), Team([player1, player2], **options)
    series = Series(_whole_number(seed, "seed", 0, _HIGHEST_SEED), plans, complexity, team, gaps, talk_budget)
    usual_workers = _MODEL_WORKERS if team.has_model else 1
    workers = _whole_number(usual_workers if workers is None else workers, "number of workers", 1, 1000)
    if storage.is_remote(out):
        raise MindCraftError(f"{out}: games can only be written to a local folder.")
    _Job(Path(out), series, games, video=video, allow_edits=allow_edits).run(workers)


class _Job:
    """One call of `simulate`. Making it checks the folder, and changes nothing."""

    def __init__(self, out: Path, series: Series, games: int, *, video: bool, allow_edits: bool) -> None:
        self._out, self._series, self._team, self._video = out, series, series.team, video
        self._record = series.new_record(games)
        self._folders = [out / COLLECTION / name for name in self._record.endings]
        self._written = _written_games(out, self._folders, series)
        self._carry_on(TeamRecord.load(out), allow_edits)
        self._counts, self._refusals = Counter[str](), list[PromptRefused]()
        self._lock, self._stopped, self._is_saved = threading.Lock(), threading.Event(), False

    def run(self, workers: int) -> None:
        """Plays the missing games, `workers` at a time, and records how each ended."""
        remove_partial_games(self._out / COLLECTION)
        # Written games go first, so that the record has them even if the server is down.
        indices = deque(sorted(range(len(self._folders)), key=lambda index: index not in self._written))
        with self._team.seated(self._out) as makers:
            try:
                self._write_all(indices, makers, workers)
            except MindCraftError as error:
                if not (self._is_saved or self._team.has_model):
                    raise
                played = sum(ending != MISSING for ending in self._record.endings.values())
                raise MindCraftError(
                    f"{error}\n{self._out} has {played} of {len(self._folders)} deals. The others are "
                    "missing, and the same command tries them again."
                ) from None
            finally:
                if self._is_saved or self._team.has_model:
                    self._save()
        if not self._series.is_default:
            self._log_totals()

    def _carry_on(self, earlier: TeamRecord | None, allow_edits: bool) -> None:
        """Takes over what is known of the written games, and refuses to add those of an edited player."""
        if earlier and SEED not in earlier.conditions:  # A study keeps its seed to itself.
            raise MindCraftError(f"{self._out} holds a study of `mindcraft play`. Give another folder.")
        if earlier and self._written:
            self._record.observed = earlier.observed
        elif self._written and self._team.has_model:
            self._record.observe(OLDER_GAMES, [str(len(self._written))])
        adds_games = len(self._written) < len(self._folders)
        for title, digest in self._team.code_digests().items():
            known = self._record.observed.setdefault(title, [_UNKNOWN_CODE] if self._written else [])
            if adds_games and digest not in known and set(known) - {_UNKNOWN_CODE} and not allow_edits:
                raise MindCraftError(
                    f"{title} has been edited since it played the games in {self._out}. Use another folder, "
                    "or give --allow-edits if it still plays the same way."
                )
            self._record.observe(title, [digest] if adds_games else [])

    def _write_all(self, indices: deque[int], makers: Sequence[MakePlayer], workers: int) -> None:
        def write(index: int) -> None:
            if not self._stopped.is_set():
                self._write(index, makers)
                bar.update()

        with tqdm(total=len(indices), desc="Simulating", unit="game") as bar:
            if workers > 1:
                in_threads(write, indices, workers, self._stop)
            else:
                for index in indices:
                    write(index)
        if self._refusals:
            self._team.check_replies()
            raise MindCraftError(
                f"{self._refusals[0]}\nTo count such refusals as the model's bad replies, give --keep-going."
            )

    def _write(self, index: int, makers: Sequence[MakePlayer]) -> None:
        folder = self._folders[index]
        # An agent might not play the same game again, so its frames are drawn from the truth file.
        recording = read_recording(self._written[index], folder) if index in self._written else None
        if recording is None:
            try:
                recording = self._series.play(index, makers)
            except PromptRefused as refusal:  # The server may take the prompts of other deals.
                self._refusals.append(refusal)
                return
            self._team.check_replies()
        if not self._is_saved:  # First, so that even after a kill no game is without its record.
            self._save()
        filmed = len(list(folder.glob("*.npz"))) == len(CAMERAS)
        write_game(self._series.game(index, recording, video=self._video and not filmed), recording, folder)
        with self._lock:
            self._record.endings[folder.name] = recording.outcome
            for counts in recording.counts:
                self._counts.update(counts)

    def _save(self) -> None:
        with self._lock:
            for title, values in self._team.observed().items():
                self._record.observe(title, values)
            self._record.save(self._out)
            self._is_saved = True

    def _stop(self) -> None:
        self._stopped.set()
        self._team.cancel()

    def _log_totals(self) -> None:
        endings = Counter(self._record.endings.values())
        others = "".join(f" {ENDINGS[one]}: {count}." for one, count in endings.items() if one != FINISHED)
        _log.info("The goal was reached in %d of %d games.%s", endings[FINISHED], endings.total(), others)
        if self._counts["requests"]:
            _log.info(
                "They took %d requests, with %d bad replies, and %d prompt and %d completion tokens.",
                *(
                    self._counts[key]
                    for key in ("requests", "bad_replies", "prompt_tokens", "completion_tokens")
                ),
            )


def _written_games(out: Path, folders: Sequence[Path], series: Series) -> dict[int, Game]:
    """Reads the games in `out` that are not to be played again. One of another series is an error."""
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
                    if series.is_default:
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


def _whole_number(value: Any, what: str, low: int, high: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or not low <= value <= high:
        raise MindCraftError(f"The {what} must be a whole number from {low} to {high}, not {value!r}.")
    return operator.index(value)
