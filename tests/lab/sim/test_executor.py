"""Whole actions, the talk budget and uneven gaps."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mindcraft_jax import MindCraftError, Plan, PlanNode
from mindcraft_jax.lab.sim.executor import ActionExecutor
from mindcraft_jax.sim import Action, Discard, Fetch, Look, Move, Say, Stack, Wait, World, random_deal

RED, BLUE, LIME, GOLD, IRON = "RED_WOOL", "BLUE_WOOL", "LIME_WOOL", "GOLD_BLOCK", "IRON_BLOCK"
NODES = (
    PlanNode(GOLD, "IRON_AXE", (RED, IRON)),
    PlanNode(RED, "IRON_AXE", (BLUE, LIME)),
    PlanNode(BLUE, "IRON_AXE", mine="OAK_PLANKS"),
    PlanNode(LIME, "IRON_AXE", mine="BIRCH_PLANKS"),
    PlanNode(IRON, "IRON_HOE", mine="ACACIA_PLANKS"),
)


def new_world(**settings):
    return World(Plan(NODES, NODES, NODES, True), [["IRON_AXE"], ["IRON_HOE"]], **settings)


def carry_out(world, first, second=None):
    """Returns both players' failures."""
    failures = [None, None]
    for _ in range(100):
        world.step(first, second)
        first = second = None
        seen = [world.observe(1), world.observe(2)]
        failures = [failure or own.failure for failure, own in zip(failures, seen, strict=True)]
        if not any(own.doing for own in seen):
            return failures
    pytest.fail("The action never ended")


def blocks(world):
    return sorted(filter(None, world.state.bench))


def test_whole_actions_make_the_goal_and_end_with_the_whole_bench_in_view():
    world = new_world()
    for actions in [(Fetch(BLUE), Look()), (Stack(LIME, BLUE), None), (None, Stack(IRON, RED))]:
        assert carry_out(world, *actions) == [None, None]
        assert None not in world.observe(1).bench + world.observe(2).bench
    assert world.finished and blocks(world) == [(GOLD,)] and world.second > 40


@pytest.mark.parametrize(
    ("action", "why"),
    [
        (Fetch(IRON), "iron hoe"),
        (Fetch(RED), "No mine"),
        (Fetch("red"), "no material 'red'"),
        (Stack(BLUE, RED), "no red wool by itself"),
        (Stack(RED, LIME), "no red wool to lift"),
        (Stack(BLUE, LIME), "Nothing is made"),
        (Discard(BLUE), "no blue wool to lift"),
        (Say(" "), "1 to 200 characters"),
        (Say("one, two+three"), "2 left"),
    ],
)
def test_a_failure_says_why_and_leaves_the_bench_as_it_was(action, why):
    world = new_world(talk_budget=2)
    carry_out(world, Fetch(LIME))
    assert why in carry_out(world, action)[0]
    assert blocks(world) == [(LIME,)] and world.observe(1).me.holding is None
    world.step(None, None)
    assert world.observe(1).failure is None


def test_a_wrong_stack_is_parted_and_a_full_bench_is_cleared():
    world = new_world()
    world.state = world.state._replace(bench=((IRON, RED), *[(LIME,)] * 6))
    assert "no free slot" in carry_out(world, Fetch(BLUE))[0]
    assert carry_out(world, Discard(LIME)) == carry_out(world, Fetch(RED)) == [None, None]
    assert blocks(world) == [(IRON,), *[(LIME,)] * 5, (RED,)]


def test_typing_takes_time_and_waiting_ends_when_the_bench_changes():
    world = new_world()
    carry_out(world, Say("hello\nthere"))
    assert (world.second, world.observe(2).heard) == (5, "hello there")
    carry_out(world, Fetch(BLUE), Wait(1000))
    assert world.second < 40


WHOLE_ACTIONS = st.one_of(
    st.builds(Fetch, names := st.sampled_from([RED, BLUE, LIME, IRON])),
    st.builds(Stack, names, names),
    st.builds(Discard, names),
    st.just(Look()),
)


@settings(max_examples=25)
@given(st.lists(st.tuples(WHOLE_ACTIONS, WHOLE_ACTIONS, st.integers(1, 30)), max_size=8))
def test_whole_actions_are_single_moves_chosen_from_the_seats_own_view(rounds):
    whole, single, hands = new_world(), new_world(), {1: ActionExecutor(), 2: ActionExecutor()}
    for *begun, seconds in rounds:
        for decisions in [begun, *[(None, None)] * seconds]:
            whole.step(*decisions)
            views = {seat: lambda seat=seat: single.observe(seat) for seat in hands}
            single.step(*(hands[seat].step(decisions[seat - 1], views[seat]) for seat in hands))
            for seat in hands:
                hands[seat].see(views[seat])
            assert whole.state == single.state


def test_a_single_move_ends_the_whole_action():
    world = new_world()
    world.step(Fetch(BLUE), None)
    assert world.observe(1).doing == Fetch(BLUE)
    world.step(Action(Move.WAIT), None)
    assert world.observe(1).doing is None


def test_a_line_that_does_not_fit_the_budget_is_not_sent_and_costs_nothing():
    world, heard = new_world(talk_budget=(4, 0)), []
    for line in ("red=blue+lime", "two words", "?", "no"):
        world.step(Action(say=line), Action(say="hi"))
        heard.append(world.observe(2).heard)
        assert world.observe(1).heard is None
    assert heard == ["red=blue+lime", None, "?", None] and world.observe(1).words_left == 0


def test_gaps_are_dealt_as_asked_and_change_nothing_else():
    even, uneven = (random_deal(3, complexity=(4, 4), gaps=gaps) for gaps in (None, (0, 3)))
    assert (even.plan.full, even.tools) == (uneven.plan.full, uneven.tools)
    assert [sum(node.hidden for node in uneven.plan.of(player)) for player in (1, 2)] == [0, 3]
    with pytest.raises(MindCraftError, match="complexity, 2"):
        random_deal(3, gaps=(0, 3))
