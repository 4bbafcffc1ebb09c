"""The true state and both players' beliefs at each second, and the file that holds them."""

import gzip
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mindcraft_jax.game.types import PLAYERS, Plan
from mindcraft_jax.sim.mind import Beliefs
from mindcraft_jax.sim.plans import tools_of
from mindcraft_jax.sim.world import State

FORMAT_VERSION = 1


class Moment(NamedTuple):
    """One second, as its frames show it and its popup is answered."""

    state: State
    beliefs: tuple[Beliefs, ...]
    """Player 1's, then player 2's."""


def write_truth(plan: Plan, moments: Sequence[Moment], path: Path) -> None:
    encoded = {moment: json.dumps(_moment_to_json(moment)) for moment in dict.fromkeys(moments)}
    tools = json.dumps([tools_of(plan, player) for player in PLAYERS])
    seconds = ",\n".join(encoded[moment] for moment in moments)
    text = f'{{"format_version": {FORMAT_VERSION}, "tools": {tools}, "seconds": [\n{seconds}\n]}}\n'
    path.write_bytes(gzip.compress(text.encode(), compresslevel=3, mtime=0))


def _moment_to_json(moment: Moment) -> dict[str, Any]:
    state = moment.state
    players = [
        {**body.pose._asdict(), "holding": body.holding, "made": made, **beliefs._asdict()}
        for body, made, beliefs in zip(state.bodies, state.made, moment.beliefs, strict=True)
    ]
    return {"bench": state.bench, "players": players}
