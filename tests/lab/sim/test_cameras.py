import itertools

import numpy as np
import pytest

from mindcraft_jax.game.vocabulary import MATERIALS
from mindcraft_jax.lab.sim.cameras import first_person, third_person
from mindcraft_jax.lab.sim.observation import Body
from mindcraft_jax.lab.sim.plans import random_plan
from mindcraft_jax.lab.sim.room import POSES
from mindcraft_jax.lab.sim.simulation import simulate_game
from mindcraft_jax.lab.sim.world import World

WORLD = World(random_plan(0))
SEEN, STATE = WORLD.observe(1), WORLD.state


def on_bench(block):
    return first_person(SEEN._replace(bench=(None, (), (), (block,), (), (), None)))


def in_own_hand(block):
    return first_person(SEEN._replace(me=SEEN.me._replace(holding=block)))


def in_partners_hands(block):
    full_bench = (None, *[("GRAY_WOOL",)] * 5, None)
    return first_person(SEEN._replace(partner=SEEN.partner._replace(holding=block), bench=full_bench))


def from_above(block):
    return third_person(WORLD.plan, STATE._replace(bodies=(SEEN.me._replace(holding=block), SEEN.partner)))


@pytest.mark.parametrize(
    ("draw", "pixels"), [(on_bench, 300), (in_own_hand, 300), (in_partners_hands, 150), (from_above, 25)]
)
def test_any_two_materials_differ_clearly_over_many_pixels(draw, pixels):
    frames = {material: draw(material).astype(int) for material in MATERIALS}
    for first, second in itertools.combinations(MATERIALS, 2):
        assert (abs(frames[first] - frames[second]).max(axis=-1) > 40).sum() >= pixels, (first, second)


def test_the_partner_shows_from_across_the_bench():
    assert (first_person(SEEN) != first_person(SEEN._replace(partner=None))).any(axis=-1).sum() > 200


@pytest.mark.filterwarnings("error")
def test_every_pose_gives_a_frame():
    world = World(WORLD.plan)
    for pose in POSES:
        world.state = STATE._replace(bodies=(Body(pose), SEEN.partner), bench=(("RED_WOOL", "OBSIDIAN"),) * 7)
        frame = first_person(world.observe(1))
        assert (frame.shape, frame.dtype) == ((96, 96, 3), np.uint8)


def test_a_frame_shows_its_seconds_true_state_and_nothing_else():
    simulated = simulate_game(0, 0)
    world = World(simulated.game.plan)
    videos = {camera: video.load() for camera, video in simulated.game.videos.items()}
    for second, moment in enumerate(simulated.truth):
        world.state = moment.state
        assert np.array_equal(videos["third"][second], third_person(world.plan, moment.state))
        for player in (1, 2):
            assert np.array_equal(videos[f"player{player}"][second], first_person(world.observe(player)))
