"""Carries out whole actions, a move a second. It has only the seat's observations to go on."""

from collections.abc import Callable, Generator

from mindcraft_jax.game.types import PlanNode
from mindcraft_jax.lab.sim.actions import (
    Action,
    Decision,
    Discard,
    Fetch,
    Look,
    Say,
    Stack,
    Wait,
    WholeAction,
)
from mindcraft_jax.lab.sim.lines import LONGEST_LINE, can_afford, chat_line, count_words, typing_seconds
from mindcraft_jax.lab.sim.observation import Blocks, Observation, in_words, mines_of
from mindcraft_jax.lab.sim.room import BENCH, Move, Pose, at_bench, lookout, move_towards, poses_reaching

Steps = Generator[Action, None, None]
StepsToSlot = Generator[Action, None, int | None]

# The players prefer opposite sides, so that they seldom reach for the same free slot.
_SLOT_ORDER = {1: (3, 2, 1, 4, 5, 0, 6), 2: (4, 5, 3, 2, 1, 6, 0)}


class _Failed(Exception):
    """A whole action cannot go on, for the reason that the player is told."""


class ActionExecutor:
    """Carries out one seat's whole actions. Each second, call `step`, make its move, and then call `see`."""

    def __init__(self) -> None:
        self.doing: WholeAction | None = None
        self.failure: str | None = None
        self._next = Action()

    def step(self, decision: Decision, observe: Callable[[], Observation]) -> Action:
        """Returns this second's move. Any `decision` but None ends the whole action that is under way.

        Args:
            decision: The player's.
            observe: Gives what they see now.
        """
        self.failure = None
        if isinstance(decision, Action):
            self.doing = None
            return decision
        if decision is not None:
            self.doing, self._steps = decision, self._carry_out(decision)
            self.see(observe)
        return self._next if self.doing else Action()

    def see(self, observe: Callable[[], Observation]) -> None:
        """Finds the next move from what `observe` gives, or finds that the whole action has ended."""
        if self.doing:
            self._seen = observe()
            try:
                self._next = next(self._steps)
            except StopIteration:
                self.doing = None
            except _Failed as failure:
                self.doing, self.failure = None, str(failure)

    def _carry_out(self, action: WholeAction) -> Steps:
        match action:
            case Say(text):
                return (yield from self._say(chat_line(text)))
            case Wait(seconds):
                return (yield from self._wait(seconds))
            case Fetch(material):
                yield from self._fetch(self._liftable(material))
            case Stack(material, onto):
                yield from self._stack(self._liftable(material), self._node(onto).material)
            case Discard(material):
                yield from self._take(self._liftable(material), mine=False)
                yield Action(Move.DISCARD)
            case Look():
                pass
        yield from self._look()

    def _say(self, line: str) -> Steps:
        if not 0 < len(line) <= LONGEST_LINE:
            raise _Failed(f"A line has 1 to {LONGEST_LINE} characters.")
        if not can_afford(line, left := self._seen.words_left):
            raise _Failed(f"The line has {count_words(line)} words, and you have {left} left.")
        for _ in range(typing_seconds(line) - 1):
            yield Action()
        yield Action(say=line)

    def _wait(self, seconds: int) -> Steps:
        bench = self._seen.bench
        for _ in range(seconds):
            yield Action()
            if self._seen.bench != bench:
                return

    def _fetch(self, node: PlanNode) -> Steps:
        block = node.material
        if self._seen.me.holding != block:
            yield from self._free_hands()
            if not node.mine or any(stack and stack[1:] == (block,) for stack in self._seen.bench):
                slot = yield from self._use(Move.TAKE, lambda stack: stack[1:] == (block,))
                if slot is None and not node.mine:
                    raise _Failed(f"No mine gives {in_words(block)}. It is made by stacking two blocks.")
            yield from self._take(node, bench=False)
        yield from self._put_down()

    def _stack(self, node: PlanNode, onto: str) -> Steps:
        block, missing = node.material, f"There is no {in_words(onto)} by itself on the bench."
        if block == onto:
            raise _Failed("No recipe puts a block on its like.")
        if (yield from self._find(lambda stack: stack == (onto,))) is None:
            raise _Failed(missing)
        yield from self._take(node)
        if (slot := (yield from self._use(Move.PLACE, lambda stack: stack == (onto,)))) is None:
            raise _Failed(missing)
        if self._seen.made:
            return
        if self._seen.bench[slot] != (onto, block):
            raise _Failed(f"Your partner got to the {in_words(onto)} first.")
        yield Action(Move.TAKE)
        yield from self._free_hands()
        yield from self._look()
        raise _Failed(f"Nothing is made by {in_words(block)} on {in_words(onto)}.")

    def _take(self, node: PlanNode, *, bench: bool = True, mine: bool = True) -> Steps:
        """Gets the block in hand: from the bench if it is there, and else from its mine."""
        block = node.material
        if self._seen.me.holding == block:
            return
        yield from self._free_hands()
        if bench:
            yield from self._use(Move.TAKE, lambda stack: stack[-1:] == (block,))
        if mine and node.mine and not self._seen.me.holding:
            (site,) = (cell for cell, there in mines_of(self._seen.plan).items() if there == node)
            yield from self._go_to(poses_reaching(site))
            yield Action(Move.TAKE)
        if self._seen.me.holding != block:
            raise _Failed(f"There is no {in_words(block)} to lift on the bench.")

    def _free_hands(self) -> Steps:
        """Throws away a mined block that is in hand, but puts down one that took work to make."""
        if held := self._seen.me.holding:
            yield from [Action(Move.DISCARD)] if self._node(held).mine else self._put_down()

    def _put_down(self) -> Steps:
        while block := self._seen.me.holding:
            if (slot := (yield from self._use(Move.PLACE, lambda stack: not stack))) is None:
                raise _Failed("The bench has no free slot.")
            if (self._seen.bench[slot] or ())[1:] == (block,):  # The partner took the slot in that second.
                yield Action(Move.TAKE)

    def _use(self, move: Move, wanted: Callable[[Blocks], bool]) -> StepsToSlot:
        """Makes `move` at a slot that is `wanted`. Gives the slot, or None if there is none."""
        while (slot := (yield from self._find(wanted))) is not None:
            yield from self._go_to((at_bench(self._seen.player, slot),))
            if wanted(self._seen.bench[slot] or ()):
                yield Action(move)
                break
        return slot

    def _find(self, wanted: Callable[[Blocks], bool]) -> StepsToSlot:
        player = self._seen.player
        nearby = [at_bench(player, len(BENCH) // 2)] if self._seen.me.pose != lookout(player) else []
        for pose in (self._seen.me.pose, *nearby, lookout(player)):
            yield from self._go_to((pose,))
            for slot in _SLOT_ORDER[player]:
                if (stack := self._seen.bench[slot]) is not None and wanted(stack):
                    return slot
        return None

    def _look(self) -> Steps:
        return self._go_to((lookout(self._seen.player),))

    def _go_to(self, goals: tuple[Pose, ...]) -> Steps:
        while self._seen.me.pose not in goals:
            yield Action(move_towards(self._seen.me.pose, goals))

    def _node(self, material: str) -> PlanNode:
        for node in self._seen.plan:
            if node.material == material:
                return node
        raise _Failed(f"The plan has no material {material!r}.")

    def _liftable(self, material: str) -> PlanNode:
        if (node := self._node(material)).tool not in self._seen.tools:
            raise _Failed(missing_tool_message(node.tool, material))
        return node


def missing_tool_message(tool: str, material: str) -> str:
    """Returns what a player is told who tries to lift `material` without `tool`."""
    return f"It takes the {in_words(tool)} to lift {in_words(material)}, and you do not have it."
