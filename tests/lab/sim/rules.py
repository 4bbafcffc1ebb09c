"""The game's rules, stated apart from the code that applies them."""

from collections import Counter

from hypothesis import strategies as st

from mindcraft_jax.lab.sim.plans import random_deal, random_plan, tools_of
from mindcraft_jax.lab.sim.room import BENCH, MINE_SITES

plans = st.builds(
    random_plan, st.integers(0), disparate_knowledge=st.booleans(), disparate_skills=st.booleans()
)
authors_deals = st.builds(
    random_deal,
    st.integers(0),
    complexity=st.sampled_from([None, (2, 8), (8, 8)]),
    disparate_knowledge=st.booleans(),
    disparate_skills=st.booleans(),
)
AHEAD = {"north": (0, -1), "east": (1, 0), "south": (0, 1), "west": (-1, 0)}


def blocks(state):
    held = [body.holding for body in state.bodies if body.holding]
    return Counter([*held, *(block for stack in state.bench for block in stack)])


def within_reach(pose):
    east, south = AHEAD[pose.facing]
    return {(pose.x + east * cells, pose.y + south * cells) for cells in (1, 2)}


def assert_lawful(plan, before, after):
    """One second of play."""
    nodes = {node.material: node for node in plan.full}
    sites = dict(zip((node.material for node in plan.full if node.mine), MINE_SITES, strict=False))
    expected, let_go, reached = blocks(before), Counter(), set()
    for player, was, now in zip((1, 2), before.bodies, after.bodies, strict=True):
        cells = abs(now.pose.x - was.pose.x) + abs(now.pose.y - was.pose.y)
        assert cells + (now.pose.facing != was.pose.facing) + (now.holding != was.holding) <= 1
        assert 1 <= now.pose.x <= 9 and 1 <= now.pose.y <= 7 and now.pose[:2] not in BENCH
        assert now.holding is None or nodes[now.holding].tool in tools_of(plan, player)
        if now.holding != was.holding:
            assert None in (now.holding, was.holding)
            reached |= within_reach(was.pose)
            let_go[was.holding] += 1
        earlier, made = before.made[player - 1], after.made[player - 1]
        assert earlier in (made, made[:-1])
        if made != earlier:
            node = nodes[made[-1]]
            expected[node.material] += 1
            if node.mine:
                assert now.holding == node.material and sites[node.material] in within_reach(was.pose)
            else:
                assert (was.holding, now.holding) == (node.ingredients[1], None)
                expected.subtract(node.ingredients)
    # Nothing appears unless made, and nothing vanishes unless used up or thrown away.
    assert blocks(after) <= expected and expected - blocks(after) <= let_go
    recipes = [node.ingredients for node in plan.full]
    for cell, was, now in zip(BENCH, before.bench, after.bench, strict=True):
        assert len(now) <= 2 and now not in recipes
        assert now == was or cell in reached
