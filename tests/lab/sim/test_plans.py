from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mindcraft_jax.game.formats.plan_json import plan_from_json, plan_to_json
from mindcraft_jax.lab.sim.plans import grow_recipes, random_deal, random_plan, tools_of
from mindcraft_jax.lab.sim.randomness import StableRandom
from tests.lab.sim.rules import authors_deals, plans


def steps_for(plan, material):
    (node,) = (node for node in plan.full if node.material == material)
    return 1 + sum(steps_for(plan, ingredient) for ingredient in node.ingredients or ())


def test_plans_have_the_papers_range_of_sizes():
    drawn = [random_plan(seed) for seed in range(300)]
    assert {len(plan.full) for plan in drawn} == {5, 6, 7, 8, 9, 10}
    assert {steps_for(plan, plan.full[0].material) for plan in drawn} == {7, 9, 11}


@given(plans)
def test_every_material_but_the_goal_is_an_ingredient(plan):
    used = {ingredient for node in plan.full for ingredient in node.ingredients or ()}
    assert used == {node.material for node in plan.full[1:]}


@given(plans)
def test_the_goal_and_mines_are_shown_to_both_and_every_recipe_to_one(plan):
    for node, *shown in zip(plan.full, plan.player1, plan.player2, strict=True):
        assert shown.count(node) >= (2 if node.mine or node == plan.full[0] else 1)


@given(st.integers(0), st.booleans(), st.booleans())
def test_a_disparity_leaves_each_player_short(seed, knowledge, skills):
    plan = random_plan(seed, disparate_knowledge=knowledge, disparate_skills=skills)
    for player in (1, 2):
        assert any(node.hidden for node in plan.of(player)) == knowledge
        assert any(node.tool not in tools_of(plan, player) for node in plan.full) == skills


@given(plans)
def test_a_plan_file_lists_the_shared_tool_then_player_1s_then_player_2s(plan):
    stored = plan_to_json(plan)
    for player in (1, 2):
        own = [stored["tools"][player]] if plan.disparate_skills else []
        assert tools_of(plan, player) == (stored["tools"][0], *own)
    assert plan_from_json(stored, "plan", []) == plan


@pytest.mark.parametrize(
    ("complexity", "materials", "by_mines", "sharing"),
    [(2, 5.85, (30, 56, 15, 0), 4.5), (3, 7.13, (19, 52, 26, 3), 7.4), (4, 8.37, (13, 46, 33, 8), 10.7)],
)
def test_the_authors_rule_gives_the_sizes_of_a_separate_implementation(
    complexity, materials, by_mines, sharing
):
    rng = StableRandom(0)
    drawn = [grow_recipes(rng, complexity) for _ in range(4000)]
    mines = Counter(recipes.count(None) for recipes in drawn)
    shared = sum(len({frozenset(pair) for pair in recipes if pair}) <= complexity for recipes in drawn)
    assert sum(map(len, drawn)) / 4000 == pytest.approx(materials, abs=0.05)
    assert [mines[count] / 40 for count in (2, 3, 4, 5)] == pytest.approx(by_mines, abs=3)
    assert shared / 40 == pytest.approx(sharing, abs=1.5)


def test_the_usual_complexity_is_two_to_four():
    assert {sum(not node.mine for node in random_deal(seed).plan.full) - 1 for seed in range(50)} == {2, 3, 4}


@given(authors_deals)
def test_the_authors_plans_hide_half_of_the_recipes_and_deal_every_tool(deal):
    plan, (first, second) = deal
    complexity = sum(not node.mine for node in plan.full) - 1
    hidden = [{node.material for node in plan.of(player) if node.hidden} for player in (1, 2)]
    assert list(map(len, hidden)) == [complexity // 2 * plan.disparate_knowledge] * 2
    assert not hidden[0] & hidden[1] and plan.player1[0] == plan.player2[0] == plan.full[0]
    assert {*first, *second} == {node.tool for node in plan.full}
    assert len({*first, *second}) == (min(complexity, 3) if plan.disparate_skills else 1)
    assert bool({*first} - {*second}) == bool({*second} - {*first}) == plan.disparate_skills
    assert plan_from_json(plan_to_json(plan), "plan", []) == plan
