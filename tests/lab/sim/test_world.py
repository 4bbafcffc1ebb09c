import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.lab.sim.actions import Action
from mindcraft_jax.lab.sim.plans import random_plan
from mindcraft_jax.lab.sim.room import MINE_SITES, Move, at_bench, move_towards, poses_reaching
from mindcraft_jax.lab.sim.world import World
from tests.lab.sim.rules import assert_lawful, authors_deals, plans
from tests.lab.sim.solving import build, do_at, mine, step
from tests.paths import ROOT

SHARED = random_plan(0, disparate_skills=False)
PLACES = [
    *map(poses_reaching, MINE_SITES),
    *((at_bench(side, slot),) for side in (1, 2) for slot in (2, 3, 4)),
]
moves = st.sampled_from([*Move, *[Move.TAKE, Move.PLACE] * 6])


@given(plans)
def test_two_players_who_pool_their_plans_and_tools_can_finish(plan):
    world = World(plan)
    assert not world.finished
    slot, _ = build(world, plan.full[0].material)
    assert world.finished and world.state.bench[slot] == (plan.full[0].material,)


@given(
    plans, st.lists(st.tuples(st.sampled_from(PLACES), st.sampled_from(PLACES), moves, moves), min_size=20)
)
def test_no_sequence_of_moves_breaks_a_rule(plan, errands):
    world = World(plan)

    def checked_step(*both):
        before = world.state
        world.step(*map(Action, both))
        assert_lawful(plan, before, world.state)

    for first, second, *last_moves in errands:
        while True:
            ways = list(zip((body.pose for body in world.state.bodies), (first, second), strict=True))
            if all(pose in goals for pose, goals in ways):
                break
            checked_step(*(Move.WAIT if pose in goals else move_towards(pose, goals) for pose, goals in ways))
        checked_step(*last_moves)


@settings(max_examples=40)
@given(authors_deals)
def test_each_of_the_authors_plans_can_be_finished(deal):
    world = World(*deal)
    build(world, deal.plan.full[0].material)
    assert world.finished


@settings(max_examples=30)
@given(plans, st.lists(st.tuples(st.sampled_from(PLACES), moves), min_size=20))
def test_a_move_has_a_reason_against_it_exactly_when_it_does_nothing(plan, errands):
    world = World(plan)
    for goals, move in errands:
        do_at(world, 1, goals, Move.WAIT)
        before, reason = world.state, world.refusal(1, move)
        world.move(1, move)
        assert bool(reason) == (world.state == before and move != Move.WAIT)


def test_a_missing_tool_is_named():
    world = World(SHARED, [(), ()])
    mine(world, 1, SHARED.full[-1].material)
    assert "diamond pickaxe" in world.refusal(1, Move.TAKE)


def test_scripted_games_break_no_rule(hundred):
    for simulated in hundred:
        for before, after in zip(simulated.truth, simulated.truth[1:], strict=False):
            if before.state != after.state:
                assert_lawful(simulated.game.plan, before.state, after.state)


def test_blocks_in_the_wrong_order_do_not_combine_and_a_stack_is_two_high():
    mined = {node.material for node in SHARED.full if node.mine}
    lower, upper = next(node.ingredients for node in SHARED.full if mined >= set(node.ingredients or "?"))
    world = World(SHARED)
    for material in (upper, lower, upper):
        mine(world, 1, material)
        do_at(world, 1, (at_bench(1, 3),), Move.PLACE)
    assert world.state.bench[3] == (upper, lower)
    assert world.observe(1).me.holding == upper


def test_a_player_sees_only_what_lies_ahead():
    world = World(SHARED)
    assert world.observe(1).bench == (None, (), (), (), (), (), None)
    assert world.observe(1).partner == world.state.bodies[1]
    step(world, 1, Move.TURN_LEFT)
    step(world, 1, Move.TURN_LEFT)
    assert world.observe(1).bench == (None,) * 7 and world.observe(1).partner is None
    assert world.observe(2).partner == world.state.bodies[0]
    assert (world.observe(1).plan, world.observe(2).plan) == (SHARED.player1, SHARED.player2)


def test_the_partner_hears_a_line_once():
    world = World(SHARED)
    world.step(Action(say="hello"), Action())
    assert (world.observe(1).heard, world.observe(2).heard) == (None, "hello")
    world.step(Action(), Action())
    assert world.observe(2).heard is None


@pytest.mark.parametrize(
    ("action", "words"),
    [(Action("foward"), "Did you mean 'forward'"), ("take", "is an Action"), (Action(say=3), "text or None")],
)
def test_a_bad_action_is_refused_and_changes_nothing(action, words):
    world = World(SHARED)
    with pytest.raises(MindCraftError, match=words):
        world.step(Action(Move.BACK), action)
    assert (world.second, world.state) == (0, World(SHARED).state)


def test_there_is_no_third_seat():
    with pytest.raises(MindCraftError, match="1 or 2, not 3"):
        World(SHARED).observe(3)


@pytest.mark.parametrize("name", ["simulator.md", "reference/simulator.md", "reference/agents.md"])
def test_the_examples_in_the_docs_print_what_they_say(capsys, name):
    page = (ROOT / "docs" / name).read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```\s+```text\n(.*?)```", page, re.DOTALL)
    assert len(examples) == page.count("```python") > 0
    for code, printed in examples:
        exec(code, {})
        assert capsys.readouterr().out == printed
