"""The game's rules, behind `observe` and `step`. The world knows nothing of who plays."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.types import PLAYERS, Plan, partner_of
from mindcraft_jax.lab.sim.actions import Decision, check_decision
from mindcraft_jax.lab.sim.executor import ActionExecutor, missing_tool_message
from mindcraft_jax.lab.sim.lines import can_afford, chat_line, count_words
from mindcraft_jax.lab.sim.observation import Blocks, Body, Observation, mines_of
from mindcraft_jax.lab.sim.plans import tools_of
from mindcraft_jax.lab.sim.room import BENCH, Cell, Move, after, at_bench, in_view, target

TalkBudget = int | tuple[int, int] | None
"""The words that each player may send in a game, or those of player 1 and of player 2."""

_HIGHEST_STACK = 2


class State(NamedTuple):
    """All that can change. Pairs are player 1's, then player 2's."""

    bench: tuple[Blocks, ...]
    bodies: tuple[Body, ...]
    made: tuple[tuple[str, ...], ...]
    """Every block that each player has mined or combined, in order."""


class World:
    """One game, in steps of a second. A move that the rules do not allow does nothing.

    Args:
        plan: The recipes, as from `random_plan`.
        tools: Player 1's tools and player 2's. Without them, they are dealt as for `random_plan`.
        talk_budget: The words that each player may send, or a pair of such numbers. A line that does not
            fit is not sent.
    """

    def __init__(
        self, plan: Plan, tools: Sequence[Sequence[str]] | None = None, *, talk_budget: TalkBudget = None
    ) -> None:
        self.plan = plan
        self.second = 0
        bodies = tuple(Body(at_bench(player, len(BENCH) // 2)) for player in PLAYERS)
        self.state = State(((),) * len(BENCH), bodies, ((), ()))
        self._mines = mines_of(plan.full)
        self._products = {node.ingredients: node.material for node in plan.full if node.ingredients}
        self._tool_for = {node.material: node.tool for node in plan.full}
        self._tools = {
            player: tuple(tools[player - 1]) if tools else tools_of(plan, player) for player in PLAYERS
        }
        self._just_made: dict[int, str] = {}
        self._just_said: dict[int, str | None] = {}
        self._words_left = dict(zip(PLAYERS, budget_by_seat(talk_budget), strict=True))
        self._executors = {player: ActionExecutor() for player in PLAYERS}

    @property
    def finished(self) -> bool:
        return any(self.plan.full[0].material in made for made in self.state.made)

    def observe(self, player: int) -> Observation:
        """Returns what `player` sees and hears in this second."""
        if player not in PLAYERS:
            raise MindCraftError(f"The player is 1 or 2, not {player!r}.")
        me, partner = self.state.bodies[player - 1], self.state.bodies[partner_of(player) - 1]
        view = in_view(me.pose)
        return Observation(
            self.second,
            player,
            self.plan.of(player),
            self._tools[player],
            me,
            partner if partner.pose[:2] in view else None,
            tuple(
                stack if cell in view else None for cell, stack in zip(BENCH, self.state.bench, strict=True)
            ),
            self._just_made.get(player),
            self.said(partner_of(player)),
            self._executors[player].doing,
            self._executors[player].failure,
            self._words_left[player],
        )

    def step(self, player1: Decision, player2: Decision) -> None:
        """Advances the game by one second. Player 1's move takes effect first.

        Args:
            player1: An `Action` for this second, a whole action to begin, or None to carry on.
            player2: The same for player 2.
        """
        decisions = {1: player1, 2: player2}
        for decision in decisions.values():
            check_decision(decision)
        actions = [
            self._executors[seat].step(decisions[seat], partial(self.observe, seat)) for seat in PLAYERS
        ]
        self._just_made = {}
        for player, (move, said) in zip(PLAYERS, actions, strict=True):
            self._just_said[player] = self._send(player, said) if said else None
            self.move(player, move)
        self.second += 1
        for player, executor in self._executors.items():
            executor.see(partial(self.observe, player))

    def said(self, player: int) -> str | None:
        """Returns the line that `player` sent in the last second, if any."""
        return self._just_said.get(player)

    def move(self, player: int, move: Move) -> None:
        """Makes `player`'s `move` at once. A person makes more than one a second."""
        if move == Move.WAIT or self.refusal(player, move):
            return
        pose, holding = self.state.bodies[player - 1]
        if move == Move.TAKE:
            holding = self._take(player, target(pose))
        elif move == Move.PLACE and holding:
            self._place(player, holding, target(pose))
        body = Body(after(pose, move), None if move in (Move.PLACE, Move.DISCARD) else holding)
        self.state = self.state._replace(bodies=_replaced(self.state.bodies, player - 1, body))

    def refusal(self, player: int, move: Move) -> str | None:
        """Says why the rules forbid `move`, if they do, and reveals nothing out of `player`'s view."""
        pose, holding = self.state.bodies[player - 1]
        if move == Move.TAKE:
            return "You can carry only one block." if holding else self._why_not_take(player, target(pose))
        if move in (Move.PLACE, Move.DISCARD) and not holding:
            return "Your hands are empty."
        if move == Move.PLACE and target(pose) not in BENCH:
            return "Blocks go on the bench. Face it, from one or two steps away."
        if move == Move.PLACE and len(self._stack(target(pose))) == _HIGHEST_STACK:
            return "A stack is at most two blocks high."
        if move not in (Move.WAIT, Move.PLACE, Move.DISCARD) and after(pose, move) == pose:
            return "The way is blocked."
        return None

    def _send(self, player: int, text: str) -> str | None:
        line, left = chat_line(text), self._words_left[player]
        if not line or not can_afford(line, left):
            return None
        self._words_left[player] = left and left - count_words(line)
        return line

    def _why_not_take(self, player: int, cell: Cell | None) -> str | None:
        blocks = (self._mines[cell].material,) if cell in self._mines else self._stack(cell)
        if not blocks:
            return "There is nothing to take. Face a mine or a block, from one or two steps away."
        if (tool := self._tool_for[blocks[-1]]) not in self._tools[player]:
            return missing_tool_message(tool, blocks[-1])
        return None

    def _stack(self, cell: Cell | None) -> Blocks:
        return self.state.bench[BENCH.index(cell)] if cell in BENCH else ()

    def _take(self, player: int, cell: Cell | None) -> str:
        if cell in self._mines:
            return self._make(player, self._mines[cell].material)
        stack = self._stack(cell)
        self._restack(cell, stack[:-1])
        return stack[-1]

    def _place(self, player: int, block: str, cell: Cell | None) -> None:
        stack = self._stack(cell)
        product = self._products.get((stack[0], block)) if stack else None
        self._restack(cell, (self._make(player, product),) if product else (*stack, block))

    def _restack(self, cell: Cell | None, stack: Blocks) -> None:
        self.state = self.state._replace(bench=_replaced(self.state.bench, BENCH.index(cell), stack))

    def _make(self, player: int, material: str) -> str:
        made = self.state.made
        self.state = self.state._replace(made=_replaced(made, player - 1, (*made[player - 1], material)))
        self._just_made[player] = material
        return material


def budget_by_seat(budget: TalkBudget) -> tuple[int | None, int | None]:
    """Returns the words that player 1 and player 2 may send under `budget`. None is no limit."""
    match (budget, budget) if isinstance(budget, int | None) else budget:
        case (None, None):
            return None, None
        case (int(first), int(second)) if min(first, second) >= 0:
            return first, second
    raise MindCraftError(
        f"The talk budget is a number of words from 0, or one for each seat, not {budget!r}."
    )


def _replaced(items: tuple, index: int, item: object) -> tuple:
    return (*items[:index], item, *items[index + 1 :])
