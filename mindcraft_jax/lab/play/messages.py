"""What a page may ask for in a game, and the event that comes of it. Nothing that a page sends is trusted."""

import time
from typing import Any

from mindcraft_jax.game.vocabulary import ANSWERS, NOT_SURE
from mindcraft_jax.lab.play.events import Abandoned, Answered, Event, Held, Moved, Said
from mindcraft_jax.lab.play.match import Match
from mindcraft_jax.lab.play.pair import Pair
from mindcraft_jax.lab.sim.lines import LONGEST_LINE, chat_line
from mindcraft_jax.lab.sim.room import Move
from mindcraft_jax.lab.sim.world import World

NOT_UNDERSTOOD = "The server did not understand that. Please reload the page."
_LONGEST_KEY = 40
_MOVES = ("use", *(move.value for move in Move if move != Move.WAIT))


class Refused(Exception):
    """A message was rejected. Its sender is shown the reason."""


class RateLimit:
    """Allows `each_second` actions a second in the long run, and `burst` of them at once."""

    def __init__(self, each_second: float, burst: int) -> None:
        self._interval, self._credit = 1 / each_second, (burst - 1) / each_second
        self._spent_until = 0.0

    def delay(self) -> float:
        """Returns the seconds until one more action is allowed."""
        return max(self._spent_until - self._credit - time.monotonic(), 0)

    def spend(self) -> None:
        """Counts one action."""
        self._spent_until = max(self._spent_until, time.monotonic()) + self._interval


def player_event(pair: Pair, player: int, message: Any, paused: bool) -> Event | None:
    """Returns the event for a move, a line or an answer, or None if the message is a repeat or is late.

    Args:
        pair: The sender's pair.
        player: The sender's seat.
        message: As the page sent it.
        paused: Whether the game's clock stands still.
    """
    live, this_game = pair.live, len(pair.matches)
    match message:
        case {"type": "move", "move": name}:
            if live and paused:
                raise Refused("The game is paused.")
            return Moved(player, allowed_move(live.world, player, name)) if live else None
        case {"type": "say", "game": int(game), "text": str(text), "key": str(key)} if (
            len(key) <= _LONGEST_KEY
        ):
            if not live or game != this_game or (player, key) in live.line_keys:
                return None
            if paused:
                raise Refused("The game is paused. Your line will be sent when it goes on.")
            if len(text) > LONGEST_LINE or not (line := chat_line(text)):
                raise Refused(f"A line has 1 to {LONGEST_LINE} characters.")
            return Said(player, line, key)
        case {
            "type": "answer",
            "game": int(game),
            "second": int(second),
            "answers": [status, knowledge, task],
        }:
            if not live or game != this_game or player not in live.unanswered or second != live.world.second:
                return None
            if (
                status in ANSWERS["status"]
                and knowledge in ANSWERS["knowledge"]
                and task in task_answers(live)
            ):
                return Answered(player, status, knowledge, task)
    raise Refused(NOT_UNDERSTOOD)


def experimenter_event(pair: Pair, message: Any) -> Event | None:
    """Returns the event for a `message` that pauses or abandons a game of `pair`.

    The message names its game, so that a late click cannot end the next one.
    """
    live = pair.live
    match message:
        case {"type": "hold" | "abandon", "game": int(game)} if not live or game != len(pair.matches):
            raise Refused(f"Game {game} of pair {pair.number} is over, so nothing was changed.")
        case {"type": "hold", "game": int(), "paused": bool(paused)} if live:
            return Held(paused) if paused != live.held else None
        case {"type": "abandon", "game": int()}:
            return Abandoned()
    raise Refused(NOT_UNDERSTOOD)


def task_answers(match: Match) -> list[str]:
    """Returns the answers to the task question. They are sorted, since the plan's order gives hints."""
    return [*sorted(node.material for node in match.world.plan.full), NOT_SURE]


def allowed_move(world: World, player: int, name: Any) -> Move:
    """Returns the move called `name`, or raises `Refused`. `use` takes a block, or places the one held."""
    if name not in _MOVES:
        raise Refused(NOT_UNDERSTOOD)
    move = Move(name) if name != "use" else Move.PLACE if world.observe(player).me.holding else Move.TAKE
    if reason := world.refusal(player, move):
        raise Refused(reason)
    return move
