"""Draws each player's view from their observation alone, and a view from above."""

from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int, UInt8

from mindcraft_jax.game.frames import Picture
from mindcraft_jax.game.textures import BENCH_COLOURS, FLOOR_COLOURS, TEXELS, WALL_COLOURS, texture
from mindcraft_jax.game.types import FRAME_SHAPE, FRAME_SIZE, PLAYERS, Plan, partner_of
from mindcraft_jax.lab.sim.observation import Body, Observation, mines_of
from mindcraft_jax.lab.sim.room import BENCH, DEPTH, WIDTH, Pose, facing_after_turns, heading, in_view, offset
from mindcraft_jax.lab.sim.world import State

Plane = Float[np.ndarray, "96 96"]

_EYE_HEIGHT = 1.9
_HORIZON = 26
# Each pixel's ray, as its rise and its drift to the right for one cell ahead. The view is 90 degrees wide.
_ROWS, _COLUMNS = np.indices((FRAME_SIZE, FRAME_SIZE)) + 0.5
_RISE, _DRIFT = (_HORIZON - _ROWS) / (FRAME_SIZE / 2), _COLUMNS / (FRAME_SIZE / 2) - 1
_IN_HAND = (slice(FRAME_SIZE - 16, None), slice(24, 72))
_MARGIN = (16, 4)


class _Box(NamedTuple):
    """A box on a cell, placed from the viewer. Lengths are in cells."""

    ahead: int
    right: int
    bottom: float
    width: float
    height: float


def first_person(seen: Observation) -> Picture:
    """Draws a player's 96 x 96 RGB frame. Chat and the plan are not in it.

    Args:
        seen: The player's observation.
    """
    frame = _empty_room(seen.me.pose).copy()
    pixels = frame.reshape(-1, 3)
    for box, look in sorted(_boxes(seen), key=lambda item: _drawing_order(item[0])):
        covered, colours = _painted(box, look)
        pixels[covered] = colours
    if seen.me.holding:
        frame[_IN_HAND] = texture(seen.me.holding).repeat(2, axis=0).repeat(6, axis=1)
    return frame


def third_person(plan: Plan, state: State) -> Picture:
    """Draws the whole room, north up, at 8 pixels a cell. What lies on something is drawn above it."""
    frame = _floor_plan().copy()
    piles = [(cell, [node.mine]) for cell, node in mines_of(plan.full).items() if node.mine]
    piles += [(cell, list(stack)) for cell, stack in zip(BENCH, state.bench, strict=True)]
    for player, (pose, holding) in zip(PLAYERS, state.bodies, strict=True):
        piles.append((pose[:2], [f"body {player}", *filter(None, [holding])]))
    for (x, y), looks in sorted(piles, key=lambda pile: pile[0][1]):
        for level, look in enumerate(looks):
            top, left = _MARGIN[0] + TEXELS * (y - level), _MARGIN[1] + TEXELS * x
            frame[top : top + TEXELS, left : left + TEXELS] = texture(look)
    for pose, _ in state.bodies:
        east, south = heading(pose)
        top, left = _MARGIN[0] + TEXELS * pose.y + 3 + 3 * south, _MARGIN[1] + TEXELS * pose.x + 3 + 3 * east
        frame[top : top + 2, left : left + 2] = 0
    return frame


def _boxes(seen: Observation) -> list[tuple[_Box, str]]:
    pose = seen.me.pose
    boxes = [
        (_Box(*offset(pose, cell), 0, 1, 1), node.mine)
        for cell, node in mines_of(seen.plan).items()
        if node.mine and cell in in_view(pose)
    ]
    for cell, stack in zip(BENCH, seen.bench, strict=True):
        for level, block in enumerate(stack or ()):
            boxes.append((_Box(*offset(pose, cell), 0.9 * level, 0.9, 0.9), block))
    return boxes + (_figure(seen.partner, partner_of(seen.player), pose) if seen.partner else [])


def _figure(body: Body, player: int, viewer: Pose) -> list[tuple[_Box, str]]:
    """Returns the boxes that draw a player. A block is carried overhead, where it shows from every side."""
    place = offset(viewer, body.pose[:2])
    head = "face" if body.pose.facing == facing_after_turns(viewer.facing, 2) else "head"
    boxes = [(_Box(*place, 0, 0.9, 1.1), f"body {player}"), (_Box(*place, 1.1, 0.6, 0.6), head)]
    return [*boxes, (_Box(*place, 1.7, 1.4, 1.4), body.holding)] if body.holding else boxes


def _drawing_order(box: _Box) -> tuple[int, int, float]:
    return -box.ahead, -abs(box.right), box.bottom


@lru_cache(maxsize=4096)
def _painted(box: _Box, look: str) -> tuple[Int[np.ndarray, " pixel"], UInt8[np.ndarray, "pixel 3"]]:
    covered, texels, light = _projected(box)
    return covered, (texture(look).reshape(-1, 3)[texels] * light[:, None]).astype(np.uint8)


@cache
def _projected(
    box: _Box,
) -> tuple[Int[np.ndarray, " pixel"], Int[np.ndarray, " pixel"], Float[np.ndarray, " pixel"]]:
    """Returns the pixels whose rays meet the box, with the texel and the light at each."""
    near, left, top = box.ahead - box.width / 2, box.right - box.width / 2, box.bottom + box.height
    sides = left / _DRIFT, (left + box.width) / _DRIFT
    levels = (box.bottom - _EYE_HEIGHT) / _RISE, (top - _EYE_HEIGHT) / _RISE
    enter = np.maximum(near, np.maximum(np.minimum(*sides), np.minimum(*levels)))
    leave = np.minimum(near + box.width, np.minimum(np.maximum(*sides), np.maximum(*levels)))
    inward, across = (enter - near) / box.width, (enter * _DRIFT - left) / box.width
    down = (top - _EYE_HEIGHT - enter * _RISE) / box.height
    on_side, on_top = enter == np.minimum(*sides), enter == np.minimum(*levels)
    texels = TEXELS * _texel(np.where(on_top, inward, down)) + _texel(np.where(on_side, inward, across))
    light = np.where(on_side, 0.8, np.where(on_top, 0.92, 1.0))
    hit = enter < leave
    return np.flatnonzero(hit), texels[hit], light[hit]


def _texel(fraction: Plane) -> Int[np.ndarray, "96 96"]:
    return np.clip(fraction * TEXELS, 0, TEXELS - 1).astype(int)


@cache
def _empty_room(pose: Pose) -> Picture:
    east, south = heading(pose)
    along_x, along_y = east - south * _DRIFT, south + east * _DRIFT
    to_wall_x = (np.where(along_x > 0, WIDTH, 0) - 0.5 - pose.x) / along_x
    to_wall_y = (np.where(along_y > 0, DEPTH, 0) - 0.5 - pose.y) / along_y
    to_floor = np.where(_RISE < 0, -_EYE_HEIGHT / _RISE, 1000.0)
    floor = _ground(pose.x + to_floor * along_x, pose.y + to_floor * along_y)
    walls = _two_tone(WALL_COLOURS, to_wall_x < to_wall_y)
    return np.where((to_floor < np.minimum(to_wall_x, to_wall_y))[..., None], floor, walls)


@cache
def _floor_plan() -> Picture:
    x, y = (_COLUMNS - _MARGIN[1]) / TEXELS, (_ROWS - _MARGIN[0]) / TEXELS
    inside = (x > 0) & (x < WIDTH) & (y > 0) & (y < DEPTH)
    return np.where(
        inside[..., None], _ground(x - 0.5, y - 0.5), np.full(FRAME_SHAPE, WALL_COLOURS[0], np.uint8)
    )


def _ground(x: Plane, y: Plane) -> Picture:
    x, y = np.rint(x), np.rint(y)
    odd = (x + y) % 2 == 1
    on_bench = (y == BENCH[0][1]) & (x >= BENCH[0][0]) & (x <= BENCH[-1][0])
    return np.where(on_bench[..., None], _two_tone(BENCH_COLOURS, odd), _two_tone(FLOOR_COLOURS, odd))


def _two_tone(colours: tuple[tuple[int, ...], ...], second: Bool[np.ndarray, "96 96"]) -> Picture:
    return np.array(colours, np.uint8)[second.astype(int)]
