"""A language model in a seat. It is asked when its action ends, when its partner speaks, and at popups."""

from collections.abc import Callable
from typing import Any, TypeVar

from mindcraft_jax.game.types import Report
from mindcraft_jax.lab.llm.client import PromptRefused
from mindcraft_jax.lab.sim.actions import Decision, Say, Wait, WholeAction
from mindcraft_jax.lab.sim.agents.memory import Memory, action_in_words
from mindcraft_jax.lab.sim.agents.model_server import ModelServer
from mindcraft_jax.lab.sim.agents.replies import answers_schema, read_answers, read_turn, turn_schema
from mindcraft_jax.lab.sim.lines import chat_line
from mindcraft_jax.lab.sim.observation import Observation
from mindcraft_jax.lab.sim.player import Answers, GaveUp, Player
from mindcraft_jax.lab.sim.recording import CONTEXT_LIMIT, REQUEST_CAP

_LOST_TURN = Wait(5)
_Read = TypeVar("_Read")


class RequestCapReached(GaveUp):
    """The model has sent as many requests as one game allows."""

    ending = REQUEST_CAP


class ContextLimitReached(GaveUp):
    """The game so far no longer fits the model's context, and no later prompt would."""

    ending = CONTEXT_LIMIT


class LanguageModelPlayer(Player):
    """Plays one game by asking a model.

    Args:
        first: The seat's first observation.
        server: Gives the model's replies.
    """

    def __init__(self, first: Observation, server: ModelServer) -> None:
        self._server, self._memory = server, Memory(first)
        self._counts = dict.fromkeys(("requests", "bad_replies", "prompt_tokens", "completion_tokens"), 0)
        self._action: WholeAction | None = None
        self._typing: str | None = None
        self._unread = self._spoke = False

    def act(self, seen: Observation) -> Decision:
        memory = self._memory
        memory.see(seen)
        self._unread |= bool(seen.heard)
        if self._typing is not None:
            return None if seen.doing else self._end_line(seen)
        if not seen.doing and self._action:
            result = f"failed. {seen.failure}" if seen.failure else "done."
            if not isinstance(self._action, Wait):
                memory.note(f"{action_in_words(self._action)}: {result}")
            self._action = None
        # Two models that answer every line would never move. So work that came with a line is done first.
        committed = self._spoke and not isinstance(self._action, Wait)
        return self._take_turn() if not self._action or (self._unread and not committed) else None

    def answer(self, popup: Report) -> Answers | None:
        materials = self._memory.materials
        return self._ask(popup, answers_schema(materials), lambda text: read_answers(text, materials))

    def counts(self) -> dict[str, int]:
        return dict(self._counts)

    def _take_turn(self) -> Decision:
        materials, self._unread = self._memory.materials, False
        turn = self._ask(None, turn_schema(materials), lambda text: read_turn(text, materials))
        if turn is None:
            self._memory.note("Your reply was no action in the form that was asked for.")
        line = chat_line(turn.say) if turn else ""
        self._spoke, before = bool(line), self._action
        self._action = (turn and turn.action) or self._action or (Wait() if turn else _LOST_TURN)
        if line:
            self._typing = line
            return Say(line)
        return None if self._action is before else self._action

    def _end_line(self, seen: Observation) -> Decision:
        line, self._typing = str(self._typing), None
        if seen.failure:
            self._memory.note(f"Your line was not sent. {seen.failure}")
        else:
            self._memory.note_line(seen.player, line)
        return self._action

    def _ask(
        self, popup: Report | None, schema: dict[str, Any], read: Callable[[str], _Read | None]
    ) -> _Read | None:
        if self._counts["requests"] >= self._server.options.max_requests:
            raise RequestCapReached(f"The model has used its {self._counts['requests']} requests.")
        try:
            reply, found = self._server.ask(self._memory.fields(self._action, popup), schema, read)
        except PromptRefused as refusal:
            if refusal.too_long:
                raise ContextLimitReached(str(refusal)) from None
            raise
        self._counts["requests"] += 1
        self._counts["bad_replies"] += found is None
        self._counts["prompt_tokens"] += reply.prompt_tokens or 0
        self._counts["completion_tokens"] += reply.completion_tokens or 0
        return found
