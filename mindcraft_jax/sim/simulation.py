"""Plays whole games between scripted players, and writes them in the release layout."""

import operator
import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from mindcraft_jax import storage
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.formats.options import ReadOptions
from mindcraft_jax.game.formats.reading import Search
from mindcraft_jax.game.types import PLAYERS, Game, Utterance
from mindcraft_jax.game.vocabulary import POPUP_SECONDS
from mindcraft_jax.sim.chance import Chance
from mindcraft_jax.sim.labels import label_of
from mindcraft_jax.sim.plans import USUAL_COMPLEXITY, Deal, check_generator, random_deal
from mindcraft_jax.sim.player import ScriptedPlayer
from mindcraft_jax.sim.popups import answered, random_popup
from mindcraft_jax.sim.recording import COLLECTION, Moment, Recording, remove_partial_games, write_game
from mindcraft_jax.sim.world import World

_LONGEST_GAME_SECONDS = 30 * 60
_CLOSING_SECONDS = 10
_MOST_GAMES = 1_000_000
_HIGHEST_SEED = 2**64 - 1
# By the game's index. In the other five games of each eight, both are disparate.
_SHARED_KNOWLEDGE, _SHARED_SKILLS = (1, 5), (1, 3)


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
    game, recording = _Series.of(seed, plans, complexity).play(
        _whole(index, "game's index", 0, _MOST_GAMES - 1), video
    )
    return SimulatedGame(game, tuple(recording.truth))


def simulate(
    out: str | os.PathLike[str],
    games: int,
    *,
    seed: int = 0,
    video: bool = True,
    plans: str = "tree",
    complexity: tuple[int, int] | None = None,
) -> None:
    """Writes simulated games into `out/main_logs`, each with its truth file. No file is ever replaced.

    Args:
        out: A local folder. It may hold some of these very games already, and no others.
        games: How many games to write, from the first of the series.
        seed: Chooses the series of games.
        video: Whether to render frames. It changes nothing else about a game.
        plans: `tree` for this project's plan generator, or `authors` for the paper's.
        complexity: The fewest and most recipes besides the goal's, for the authors' generator.
    """
    games, series = _whole(games, "number of games", 1, _MOST_GAMES), _Series.of(seed, plans, complexity)
    if storage.is_remote(out):
        raise MindCraftError(f"{out}: games can only be written to a local folder.")
    folders = [Path(out, COLLECTION, series.name(index)) for index in range(games)]
    _refuse_other_games(Path(out), folders, series)
    remove_partial_games(Path(out, COLLECTION))
    for index, folder in enumerate(tqdm(folders, desc="Simulating", unit="game")):
        filmed = len(list(folder.glob("*.npz"))) == 3
        write_game(*series.play(index, video and not filmed), folder)


@dataclass(frozen=True)
class _Series:
    """All that fixes a game, but for its index."""

    seed: int
    plans: str
    complexity: tuple[int, int] | None

    @classmethod
    def of(cls, seed: int, plans: str, complexity: tuple[int, int] | None) -> "_Series":
        check_generator(plans, complexity)
        return cls(_whole(seed, "seed", 0, _HIGHEST_SEED), plans, complexity)

    def name(self, index: int) -> str:
        low, high = self.complexity or USUAL_COMPLEXITY
        generator = f"authors{low}to{high}_" if self.plans == "authors" else ""
        return f"simulated_{generator}seed{self.seed}_{index:06d}"

    def play(self, index: int, video: bool) -> tuple[Game, Recording]:
        name = self.name(index)
        deal = random_deal(
            f"{name}/plan",
            self.plans,
            self.complexity,
            disparate_knowledge=index % 8 not in _SHARED_KNOWLEDGE,
            disparate_skills=index % 8 not in _SHARED_SKILLS,
        )
        recording = _play(deal, name, remakes=self.plans == "authors")
        return replace(recording.game(name, video=video), simulated=True), recording


def _play(deal: Deal, seed: str, remakes: bool) -> Recording:
    world, recording, popups = World(*deal), Recording(deal), Chance(f"{seed}/popups")
    players = [ScriptedPlayer(world.observe(player), seed, remakes=remakes) for player in PLAYERS]
    end = _LONGEST_GAME_SECONDS
    while (second := world.second) < end:
        actions = [player.act(world.observe(number)) for number, player in enumerate(players, 1)]
        recording.truth.append(Moment(world.state, tuple(player.mind.beliefs() for player in players)))
        if world.finished:
            end = min(end, second + _CLOSING_SECONDS)
        elif second and second % POPUP_SECONDS == 0:
            for popup, player in zip(random_popup(deal.plan, second, popups), players, strict=True):
                recording.reports.append(answered(popup, player.mind, player.habits, popups))
        for number, action in enumerate(actions, 1):
            if action.say:
                label = label_of(players[number - 1].last_sent)
                recording.utterances.append(Utterance(second, number, action.say, *label))
        world.step(*actions)
    return recording


def _refuse_other_games(out: Path, folders: Sequence[Path], series: _Series) -> None:
    if not out.exists():
        return
    if not out.is_dir():
        raise MindCraftError(f"{out}: this is a file. Give a folder for the games.")
    indices = {folder.name: index for index, folder in enumerate(folders)}
    options = ReadOptions(video=False)
    with tempfile.TemporaryDirectory(prefix="mindcraft-") as scratch:
        search = Search(options, Path(scratch))
        search.add(out)
        for source in search.sources:
            index = indices.get(source.name)
            try:
                same = (
                    index is not None
                    and source.files[0].parent.resolve() == folders[index].resolve()
                    and source.read(options).unlabelled() == series.play(index, video=False)[0].unlabelled()
                )
            except MindCraftError:
                same = False
            if not same:
                raise MindCraftError(
                    f"{source.location} is not one of the games to write "
                    f"(seed {series.seed}, count {len(folders)}). "
                    "Nothing was written. Give a folder that holds no other games."
                )


def _whole(value: Any, what: str, low: int, high: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or not low <= value <= high:
        raise MindCraftError(f"The {what} must be a whole number from {low} to {high}, not {value!r}.")
    return operator.index(value)
