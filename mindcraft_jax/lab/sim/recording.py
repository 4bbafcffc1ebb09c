"""What is kept of a game in our world, and how it reaches the disk: logs, videos and the truth file."""

import gzip
import json
import os
import shutil
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mindcraft_jax import storage
from mindcraft_jax.game.formats.logs import DAY
from mindcraft_jax.game.formats.writing import release_files
from mindcraft_jax.game.frames import Picture
from mindcraft_jax.game.types import FRAME_SHAPE, PLAYERS, Game, Report, Utterance, Video
from mindcraft_jax.lab.sim.cameras import first_person, third_person
from mindcraft_jax.lab.sim.mind import Beliefs
from mindcraft_jax.lab.sim.observation import Observation
from mindcraft_jax.lab.sim.plans import Deal
from mindcraft_jax.lab.sim.world import State, World

COLLECTION = "main_logs"
TRUTH_VERSION = 1
FINISHED, OUT_OF_TIME, GAVE_UP, ABANDONED = "finished", "out of time", "gave up", "abandoned"
REQUEST_CAP, CONTEXT_LIMIT = "request cap", "context limit"
"""The ways in which a game ends. The last two are a language model's."""
_STAGING = ".partial-"


class Moment(NamedTuple):
    """One second, as its frames show it and its popup is answered."""

    state: State
    beliefs: tuple[Beliefs | None, ...]
    """Player 1's, then player 2's. A person's are None."""


@dataclass
class Recording:
    """All that happened in one game."""

    deal: Deal
    truth: list[Moment] = field(default_factory=list)
    """One for each second."""
    utterances: list[Utterance] = field(default_factory=list)
    reports: list[Report] = field(default_factory=list)
    ending: str | None = None
    """How the game ended. A game of two usual scripts does not record it."""
    counts: tuple[Mapping[str, int], ...] = ()
    """Each player's figures, such as a model's requests."""
    talk_budget: tuple[int | None, int | None] = (None, None)

    @property
    def goal_second(self) -> int | None:
        """The first second in which the goal had been made, if it ever was."""
        goal = self.deal.plan.full[0].material
        made = (second for second, (state, _) in enumerate(self.truth) if goal in sum(state.made, ()))
        return next(made, None)

    @property
    def outcome(self) -> str:
        """How the game ended, even if that was not recorded."""
        return self.ending or (OUT_OF_TIME if self.goal_second is None else FINISHED)

    def seen(self, player: int, start: int = 0) -> list[Observation]:
        """Returns what `player` had in view at each second from `start`, without the time and the chat."""
        world, sights = World(*self.deal), []
        for moment in self.truth[start:]:
            world.state = moment.state
            sights.append(world.observe(player))
        return sights

    def game(self, name: str, *, video: bool) -> Game:
        """Returns the recording as a game called `name`, with frames if `video`."""
        return Game(
            name,
            len(self.truth),
            tuple(self.utterances),
            tuple(self.reports),
            self.deal.plan,
            self._videos() if video else {},
            start=DAY // 2,
            collection=COLLECTION,
        )

    def _videos(self) -> dict[str, Video]:
        videos = {f"player{player}": _film(self.seen(player), first_person) for player in PLAYERS}
        states = [moment.state for moment in self.truth]
        return videos | {"third": _film(states, lambda state: third_person(self.deal.plan, state))}


def _film(scenes: Sequence[Any], draw: Callable[[Any], Picture]) -> Video:
    frames = np.empty((len(scenes), *FRAME_SHAPE), np.uint8)
    for step, scene in enumerate(scenes):
        frames[step] = frames[step - 1] if step and scene == scenes[step - 1] else draw(scene)
    return Video.of(frames)


def write_game(game: Game, recording: Recording, folder: Path) -> None:
    """Adds the files that `folder` lacks. An interruption leaves no part of a game to be read."""
    scratch = folder.parent / f"{_STAGING}{uuid.uuid4().hex}"
    try:
        with _writer_lock(scratch):
            (staged := scratch / folder.name).mkdir()
            release_files(game, folder.name, staged)
            write_truth(recording, staged / f"truth_{game.name}.json.gz")
            if not os.path.lexists(folder):
                staged.rename(folder)
                return
            for file in sorted(staged.iterdir()):
                if not os.path.lexists(folder / file.name):
                    file.rename(folder / file.name)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def remove_partial_games(collection: Path) -> None:
    """Removes what a killed `write_game` left. A live writer's folder stays."""
    for scratch in collection.glob(_STAGING + "[0-9a-f]" * 32):
        if scratch.is_dir() and not scratch.is_symlink() and any(scratch.iterdir()):
            with suppress(storage.Locked), _writer_lock(scratch):
                shutil.rmtree(scratch, ignore_errors=True)


def _writer_lock(scratch: Path) -> AbstractContextManager[None]:
    return storage.locked(storage.absolute(scratch), "writer", f"Another job is writing in {scratch}.")


def write_truth(recording: Recording, path: Path) -> None:
    """Writes the truth file of `recording` to `path`."""
    encoded = {moment: json.dumps(_moment_to_json(moment)) for moment in dict.fromkeys(recording.truth)}
    facts: dict[str, Any] = {"format_version": TRUTH_VERSION, "tools": recording.deal.tools}
    if recording.ending:
        facts |= {"goal_reached": recording.goal_second is not None, "ending": recording.ending}
        facts |= {"counts": recording.counts, "talk_budget": recording.talk_budget}
    seconds = ",\n".join(encoded[moment] for moment in recording.truth)
    text = f'{json.dumps(facts)[:-1]}, "seconds": [\n{seconds}\n]}}\n'
    path.write_bytes(gzip.compress(text.encode(), compresslevel=3, mtime=0))


def _moment_to_json(moment: Moment) -> dict[str, Any]:
    state = moment.state
    players = [
        {
            **body.pose._asdict(),
            "holding": body.holding,
            "made": made,
            **(beliefs._asdict() if beliefs else {}),
        }
        for body, made, beliefs in zip(state.bodies, state.made, moment.beliefs, strict=True)
    ]
    return {"bench": state.bench, "players": players}
