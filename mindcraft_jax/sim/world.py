"""The game's rules, behind `observe` and `step`. The world knows nothing of who plays."""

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
    """What one player has to go on in one second."""

    second: int
    player: int
    plan: tuple[PlanNode, ...]
    tools: tuple[str, ...]
    me: Body
    partner: Body | None
    """None when out of view."""
    bench: tuple[Stack | None, ...]
    """None for a slot that is out of view."""
    made: str | None
    """What this player's last move mined or combined."""
    heard: str | None
    """What the partner said in the last second."""


def mines_of(nodes: tuple[PlanNode, ...]) -> dict[Cell, PlanNode]:
    """The mined nodes take the sites in order."""
    return dict(zip(MINE_SITES, (node for node in nodes if node.mine), strict=False))


class World:
    """One game, a second a step. A move that the rules do not allow does nothing."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.second = 0
        bodies = tuple(Body(at_bench(player, len(BENCH) // 2)) for player in PLAYERS)
        self.state = State(((),) * len(BENCH), bodies, ((), ()))
        self._mines = mines_of(plan.full)
        self._products = {node.ingredients: node.material for node in plan.full if node.ingredients}
        self._tool_for = {node.material: node.tool for node in plan.full}
        self._tools = {player: tools_of(plan, player) for player in PLAYERS}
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
            if move != Move.WAIT:
                self._apply(player, move)
        self.second += 1

    def _apply(self, player: int, move: Move) -> None:
        pose, holding = self.state.bodies[player - 1]
        if move == Move.TAKE and not holding:
            holding = self._take(player, target(pose))
        elif move == Move.DISCARD or (move == Move.PLACE and holding and self._place(player, holding, pose)):
            holding = None
        body = Body(after(pose, move), holding)
        self.state = self.state._replace(bodies=_with(self.state.bodies, player - 1, body))

    def _take(self, player: int, cell: Cell | None) -> str | None:
        if cell in self._mines and self._mines[cell].tool in self._tools[player]:
            return self._make(player, self._mines[cell].material)
        if cell in BENCH:
            stack = self.state.bench[BENCH.index(cell)]
            if stack and self._tool_for[stack[-1]] in self._tools[player]:
                self._restack(cell, stack[:-1])
                return stack[-1]
        return None

    def _place(self, player: int, block: str, pose: Pose) -> bool:
        cell = target(pose)
        if cell not in BENCH or len(stack := self.state.bench[BENCH.index(cell)]) == _HIGHEST_STACK:
            return False
        product = self._products.get((stack[0], block)) if stack else None
        self._restack(cell, (self._make(player, product),) if product else (*stack, block))
        return True

    def _restack(self, cell: Cell, stack: Stack) -> None:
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
