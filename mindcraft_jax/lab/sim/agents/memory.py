"""What a playing model is told of its game. All of it comes from its own seat's observations."""

from dataclasses import asdict, astuple
from typing import Any

from mindcraft_jax.game.formats.logs import QUESTIONS
from mindcraft_jax.game.types import Report, partner_of
from mindcraft_jax.game.vocabulary import KINDS
from mindcraft_jax.lab.sim.actions import WholeAction
from mindcraft_jax.lab.sim.agents.replies import choices_of
from mindcraft_jax.lab.sim.observation import Blocks, Observation
from mindcraft_jax.lab.sim.room import BENCH


class Memory:
    """One seat's game so far, from its `first` observation on."""

    def __init__(self, first: Observation) -> None:
        self.seen = first
        # The order in which a generator made the nodes would give hidden recipes away.
        self._plan = sorted(first.plan, key=lambda node: node.material)
        self.materials = [node.material for node in self._plan]
        self._bench: list[Blocks] = [()] * len(BENCH)
        self._chat: list[dict[str, Any]] = []
        self._events: list[dict[str, Any]] = []
        self._made: list[str] = []
        self._carried: str | None = None

    def see(self, seen: Observation) -> None:
        """Takes in the next second that the seat has `seen`."""
        before, self.seen = self.seen, seen
        for line in (seen.heard or "").splitlines():
            self.note_line(partner_of(seen.player), line)
        if seen.made and seen.made not in self._made:
            self._made.append(seen.made)
        if seen.made and not seen.me.holding:
            self.note(f"You made {seen.made}.")
        if seen.partner and seen.partner.holding != self._carried:
            self._carried = seen.partner.holding
            if self._carried:
                self.note(f"You saw your partner carry {self._carried}.")
        for slot, blocks in enumerate(seen.bench):
            if blocks is not None:
                new = blocks[-1:] and blocks[-1] not in (*self._bench[slot], before.me.holding, seen.made)
                if new:
                    self.note(f"You saw {blocks[-1]} appear on the bench.")
                self._bench[slot] = blocks

    def note(self, text: str) -> None:
        """Adds `text` to the events, at this second."""
        self._events.append({"second": self.seen.second, "text": text})

    def note_line(self, player: int, text: str) -> None:
        """Adds the line `text` of `player` to the chat, at this second."""
        self._chat.append({"second": self.seen.second, "player": player, "text": text})

    def fields(self, doing: WholeAction | None, popup: Report | None = None) -> dict[str, Any]:
        """Returns a prompt's fields, while the seat is `doing` something or answers `popup`."""
        seen = self.seen
        return {
            "player": seen.player,
            "second": seen.second,
            "goal": seen.plan[0].material,
            "plan": list(map(asdict, self._plan)),
            "tools": sorted(seen.tools),
            "chat": self._chat,
            "events": self._events,
            "made": self._made,
            "holding": seen.me.holding,
            "partner_in_view": seen.partner is not None,
            "partner_holding": seen.partner and seen.partner.holding,
            "bench": self._bench,
            "words_left": seen.words_left,
            "doing": doing and action_in_words(doing),
            "questions": [self._question(popup, kind) for kind in KINDS] if popup else [],
        }

    def _question(self, popup: Report, kind: str) -> dict[str, Any]:
        belief = popup.belief(kind)
        text = QUESTIONS[kind, belief.about].format(belief.material) + "?"
        return {"kind": kind, "text": text, "choices": choices_of(kind, self.materials)}


def action_in_words(action: WholeAction) -> str:
    """Describes `action`, for example as `stack RED_WOOL onto BLUE_WOOL`."""
    materials = (part for part in astuple(action) if isinstance(part, str))
    return f"{type(action).__name__.lower()} {' onto '.join(materials)}".strip()
