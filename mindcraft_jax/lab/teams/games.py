"""One team's games with their truth files, and what is measured in each."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from mindcraft_jax.game.formats.options import ReadOptions
from mindcraft_jax.game.formats.reading import find_games
from mindcraft_jax.game.types import PLAYERS, Game
from mindcraft_jax.game.vocabulary import KINDS
from mindcraft_jax.lab.play.study import STUDY_FOLDER, UNFINISHED
from mindcraft_jax.lab.sim.recording import COLLECTION, GAVE_UP, OUT_OF_TIME, Recording
from mindcraft_jax.lab.sim.truth import read_recording
from mindcraft_jax.lab.teams.accuracy import right_answers
from mindcraft_jax.reports.corpus.agreement import answer_pairs


@dataclass(frozen=True)
class TeamGame:
    """A game, and its record if it has a truth file."""

    game: Game
    recording: Recording | None

    @property
    def deal(self) -> object:
        """A key that is equal for two games with the same recipes and gaps, in any order."""
        plan = self.game.plan
        return tuple(map(frozenset, (plan.full, plan.player1, plan.player2))) if plan else id(self)

    def count(self, key: str) -> int:
        """One of the players' figures, such as `requests`, for both seats together."""
        return sum(counts.get(key, 0) for counts in self.recording.counts) if self.recording else 0


def read_team(path: str | os.PathLike[str], options: ReadOptions) -> list[TeamGame]:
    """The games under `path`. A study keeps its failures out of the dataset, but here they count."""
    study = Path(path).parent if Path(path).name == COLLECTION else Path(path)
    if not any((unfinished := study / STUDY_FOLDER / UNFINISHED).glob("played_*")):
        return list(_read(path, options))
    finished = _read(path, options) if any((study / COLLECTION).glob("played_*")) else ()
    others = _read(unfinished, options)
    return [
        *finished,
        *(one for one in others if one.recording and one.recording.ending in (OUT_OF_TIME, GAVE_UP)),
    ]


def _read(path: str | os.PathLike[str], options: ReadOptions) -> Iterator[TeamGame]:
    options = replace(options, video=False)
    with find_games(path, options) as corpus:
        for source in corpus.sources:
            game = source.read(options)
            from_logs = game.start is not None
            yield TeamGame(game, read_recording(game, source.files[0].parent) if from_logs else None)


def _reached(one: TeamGame) -> list[float]:
    return [one.recording.goal_second is not None] if one.recording else []


def _seconds(one: TeamGame) -> list[float]:
    return [second] if one.recording and (second := one.recording.goal_second) is not None else []


def _agreement(kind: str, one: TeamGame) -> list[float]:
    return [pair.agree for pair in answer_pairs(one.game, kind)]


def _right(player: int, kind: str, one: TeamGame) -> list[float]:
    return list(right_answers(one.recording, player, kind)) if one.recording else []


Measures = dict[str, Callable[[TeamGame], list[float]]]
"""By title, what gives a game's values. A team's figure is the mean of all its games' values."""

PLAY: Measures = {
    "Goal reached": _reached,
    "Seconds to the goal": _seconds,
    "Lines": lambda one: [len(one.game.utterances)],
}
BELIEFS: Measures = {f"Agreement: {kind}": partial(_agreement, kind) for kind in KINDS} | {
    f"Player {player} right: {kind}": partial(_right, player, kind) for player in PLAYERS for kind in KINDS
}
