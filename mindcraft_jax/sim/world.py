"""The game's rules, behind `observe` and `step`. The world knows nothing of who plays."""

from collections.abc import Sequence
from typing import NamedTuple

from mindcraft_jax.errors import MindCraftError, suggest
from mindcraft_jax.game.types import PLAYERS, Plan, PlanNode, partner_of
from mindcraft_jax.sim.plans import tools_of
from mindcraft_jax.sim.room import BENCH, MINE_SITES, Cell, Move, Pose, after, at_bench, in_view, target

Stack = tuple[str, ...]
"""The blocks on one slot of the bench, lowest first."""

_HIGHEST_STACK = 2
_MOVES = frozenset(Move)


class Action(NamedTuple):
    """What a player does in one second.

    Attributes:
        move: The move to make.
        say: A line of chat to send, if any.
    """

    move: Move = Move.WAIT
    say: str | None = None


class Body(NamedTuple):
    pose: Pose
    holding: str | None = None


class State(NamedTuple):
    """All that can change. Pairs are player 1's, then player 2's."""

    bench: tuple[Stack, ...]
    bodies: tuple[Body, ...]
    made: tuple[tuple[str, ...], ...]
    """Every block that each player has mined or combined, in order."""


class Observation(NamedTuple):
    """What one player can see and hear in one second.

    Attributes:
        second: Seconds since the game's start.
        player: The player, 1 or 2.
        plan: Their own plan.
        tools: The tools that they hold.
        me: Their pose, and the block in their hand.
        partner: The same for the partner, or None when the partner is out of view.
        bench: The blocks on each slot, or None for a slot that is out of view.
        made: What this player's last move mined or combined.
        heard: What the partner said in the last second.
    """

    second: int
    player: int
    plan: tuple[PlanNode, ...]
    tools: tuple[str, ...]
    me: Body
    partner: Body | None
    bench: tuple[Stack | None, ...]
    made: str | None
    heard: str | None


def mines_of(nodes: tuple[PlanNode, ...]) -> dict[Cell, PlanNode]:
    """The mined nodes take the sites in order."""
    return dict(zip(MINE_SITES, (node for node in nodes if node.mine), strict=False))


def in_words(name: str) -> str:
    """`RED_WOOL` as `red wool`."""
    return name.lower().replace("_", " ")


class World:
    """One game, in steps of a second. A move that the rules do not allow does nothing.

    Args:
        plan: The recipes, as from `random_plan`.
        tools: Player 1's tools and player 2's. Without them, they are dealt as for `random_plan`.
    """

    def __init__(self, plan: Plan, tools: Sequence[Sequence[str]] | None = None) -> None:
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

    @property
    def finished(self) -> bool:
        return any(self.plan.full[0].material in made for made in self.state.made)

    def observe(self, player: int) -> Observation:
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
            self._just_said.get(partner_of(player)),
        )

    def step(self, player1: Action, player2: Action) -> None:
        """One second passes. Player 1's move takes effect first."""
        actions = {1: _checked(player1), 2: _checked(player2)}
        self._just_made = {}
        for player, (move, said) in actions.items():
            self._just_said[player] = said
            self.move(player, move)
        self.second += 1

    def move(self, player: int, move: Move) -> None:
        """A move in no time, for a person, who is quicker than one a second."""
        if move == Move.WAIT or self.refusal(player, move):
            return
        pose, holding = self.state.bodies[player - 1]
        if move == Move.TAKE:
            holding = self._take(player, target(pose))
        elif move == Move.PLACE and holding:
            self._place(player, holding, target(pose))
        body = Body(after(pose, move), None if move in (Move.PLACE, Move.DISCARD) else holding)
        self.state = self.state._replace(bodies=_with(self.state.bodies, player - 1, body))

    def refusal(self, player: int, move: Move) -> str | None:
        """Why the rules forbid the move, in words for the player. It tells of nothing out of their view."""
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

    def _why_not_take(self, player: int, cell: Cell | None) -> str | None:
        blocks = (self._mines[cell].material,) if cell in self._mines else self._stack(cell)
        if not blocks:
            return "There is nothing to take. Face a mine or a block, from one or two steps away."
        if (tool := self._tool_for[blocks[-1]]) not in self._tools[player]:
            return f"It takes the {in_words(tool)} to lift {in_words(blocks[-1])}, and you do not have it."
        return None

    def _stack(self, cell: Cell | None) -> Stack:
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

    def _restack(self, cell: Cell | None, stack: Stack) -> None:
        self.state = self.state._replace(bench=_with(self.state.bench, BENCH.index(cell), stack))

    def _make(self, player: int, material: str) -> str:
        made = self.state.made
        self.state = self.state._replace(made=_with(made, player - 1, (*made[player - 1], material)))
        self._just_made[player] = material
        return material


def _checked(action: Action) -> Action:
    if not isinstance(action, Action) or not isinstance(action.say, str | None):
        raise MindCraftError(f"A player's step is an Action(move, say) with text or None to say: {action!r}.")
    if not isinstance(action.move, str) or action.move not in _MOVES:
        raise MindCraftError(f"Unknown move {action.move!r}. {suggest(str(action.move), map(str, Move))}")
    return action


def _with(items: tuple, index: int, item: object) -> tuple:
    return (*items[:index], item, *items[index + 1 :])
