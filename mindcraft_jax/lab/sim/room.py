"""The room's geometry: where a player can stand, what they can see and reach, and how to get about."""

from collections import deque
from enum import StrEnum
from functools import cache
from typing import NamedTuple

Cell = tuple[int, int]

WIDTH, DEPTH = 11, 9
BENCH_ROW = 4
BENCH: tuple[Cell, ...] = tuple((x, BENCH_ROW) for x in range(2, 9))
MINE_SITES: tuple[Cell, ...] = ((0, 2), (10, 6), (10, 2), (0, 6), (0, 4), (10, 4))
FLOOR = frozenset((x, y) for x in range(1, WIDTH - 1) for y in range(1, DEPTH - 1)) - set(BENCH)
REACH = 2
FACINGS = ("north", "east", "south", "west")
_AHEAD = dict(zip(FACINGS, ((0, -1), (1, 0), (0, 1), (-1, 0)), strict=True))


class Move(StrEnum):
    """What a player can do in a second. `docs/reference/simulator.md` gives the rules."""

    WAIT = "wait"
    FORWARD = "forward"
    BACK = "back"
    LEFT = "left"
    RIGHT = "right"
    TURN_LEFT = "turn_left"
    TURN_RIGHT = "turn_right"
    TAKE = "take"
    PLACE = "place"
    DISCARD = "discard"


# In quarter turns clockwise from the way the player faces.
_STEPS = {Move.FORWARD: 0, Move.RIGHT: 1, Move.BACK: 2, Move.LEFT: 3}
_TURNS = {Move.TURN_RIGHT: 1, Move.TURN_LEFT: 3}


class Pose(NamedTuple):
    """`x` grows eastwards and `y` southwards."""

    x: int
    y: int
    facing: str


POSES = tuple(Pose(x, y, facing) for x, y in sorted(FLOOR) for facing in FACINGS)


def at_bench(player: int, slot: int) -> Pose:
    """Returns the pose that faces `slot` from the player's own side. The two sides face each other."""
    x, y = BENCH[slot]
    return Pose(x, y + REACH, "north") if player == 1 else Pose(x, y - REACH, "south")


def lookout(player: int) -> Pose:
    """Returns the pose, a step back from the middle of the bench, from which all of it is in view."""
    return after(at_bench(player, len(BENCH) // 2), Move.BACK)


def facing_after_turns(facing: str, quarters: int) -> str:
    return FACINGS[(FACINGS.index(facing) + quarters) % 4]


@cache
def after(pose: Pose, move: Move) -> Pose:
    if move in _TURNS:
        return pose._replace(facing=facing_after_turns(pose.facing, _TURNS[move]))
    if move in _STEPS:
        east, south = _AHEAD[facing_after_turns(pose.facing, _STEPS[move])]
        if (pose.x + east, pose.y + south) in FLOOR:
            return Pose(pose.x + east, pose.y + south, pose.facing)
    return pose


def heading(pose: Pose) -> Cell:
    return _AHEAD[pose.facing]


def offset(pose: Pose, cell: Cell) -> tuple[int, int]:
    """Returns how far `cell` is ahead, and how far to the right."""
    east, south = heading(pose)
    x, y = cell[0] - pose.x, cell[1] - pose.y
    return x * east + y * south, y * east - x * south


@cache
def in_view(pose: Pose) -> frozenset[Cell]:
    """Returns the cells within a field of view of 90 degrees."""
    offsets = {(x, y): offset(pose, (x, y)) for x in range(WIDTH) for y in range(DEPTH)}
    return frozenset(cell for cell, (ahead, right) in offsets.items() if ahead >= max(1, abs(right)))


@cache
def target(pose: Pose) -> Cell | None:
    """Returns the nearest cell straight ahead and within reach that is not floor."""
    east, south = heading(pose)
    cells = ((pose.x + east * distance, pose.y + south * distance) for distance in range(1, REACH + 1))
    return next((cell for cell in cells if cell not in FLOOR), None)


@cache
def poses_reaching(cell: Cell) -> tuple[Pose, ...]:
    return tuple(pose for pose in POSES if target(pose) == cell)


def move_towards(pose: Pose, goals: tuple[Pose, ...]) -> Move:
    """Returns the first move of a shortest way. It prefers to go forward, so a walker looks ahead."""
    distances = _distances(goals)
    return min((Move.FORWARD, *_TURNS, *_STEPS), key=lambda move: distances[after(pose, move)])


@cache
def _distances(goals: tuple[Pose, ...]) -> dict[Pose, int]:
    # Every move can be undone, so the search may start from the goals.
    distances = dict.fromkeys(goals, 0)
    queue = deque(goals)
    while queue:
        pose = queue.popleft()
        for move in (*_STEPS, *_TURNS):
            if (neighbour := after(pose, move)) not in distances:
                distances[neighbour] = distances[pose] + 1
                queue.append(neighbour)
    return distances
