"""Reads a game's truth file back."""

import gzip
import json
import zlib
from pathlib import Path
from typing import Any

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.types import PLAYERS, Game
from mindcraft_jax.lab.sim.observation import Body
from mindcraft_jax.lab.sim.plans import Deal
from mindcraft_jax.lab.sim.recording import TRUTH_VERSION, Moment, Recording
from mindcraft_jax.lab.sim.room import Pose
from mindcraft_jax.lab.sim.world import State


def read_recording(game: Game, folder: Path) -> Recording | None:
    """Reads the recording of `game`, without beliefs, from the truth file in its `folder`, if any."""
    path = min(folder.glob("truth_*.json.gz"), default=None)
    if not path or not game.plan:
        return None
    try:
        stored = json.loads(gzip.decompress(path.read_bytes()))
        if (version := stored["format_version"]) <= TRUTH_VERSION:
            return Recording(
                Deal(game.plan, _tuples(stored["tools"])),
                [Moment(_state(second), (None, None)) for second in stored["seconds"]],
                list(game.utterances),
                list(game.reports),
                stored.get("ending"),
                tuple(map(dict, stored.get("counts", ()))),
                tuple(stored.get("talk_budget", [None] * len(PLAYERS))),
            )
    except (gzip.BadGzipFile, zlib.error, EOFError, ValueError, LookupError, TypeError) as error:
        raise MindCraftError(f"{path} is damaged ({error!r}). Restore it, or move it away.") from None
    raise MindCraftError(
        f"{path} has format {version}, newer than this program's {TRUTH_VERSION}. Upgrade mindcraft-jax."
    )


def _state(second: dict[str, Any]) -> State:
    players = second["players"]
    bodies = tuple(Body(Pose(one["x"], one["y"], one["facing"]), one["holding"]) for one in players)
    return State(_tuples(second["bench"]), bodies, _tuples([one["made"] for one in players]))


def _tuples(lists: list[list[str]]) -> tuple[tuple[str, ...], ...]:
    return tuple(map(tuple, lists))
