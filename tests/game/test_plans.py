import json
from dataclasses import replace

import pytest
from hypothesis import given

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.formats.plan_json import plan_from_json, plan_to_json
from mindcraft_jax.game.types import PlanNode
from tests.game.folders import read_with_warning, refusal
from tests.game.strategies import plans


def plan_json(**changes):
    nodes = [{"make": [[1, 2]], "tools": [0]}, {"make": [], "tools": [0]}, {"make": [], "tools": [0]}]
    names = {
        "materials": ["RED_WOOL", "OBSIDIAN", "SOUL_SAND", "LIME_WOOL"],
        "mines": ["OAK_PLANKS", "BIRCH_PLANKS"],
        "tools": ["IRON_AXE", "IRON_HOE"],
    }
    return names | {"full": nodes, "player1": nodes, "player2": nodes} | changes


def with_goal(key="full", **node):
    value = plan_json()
    return value | {key: [value[key][0] | node, *value[key][1:]]}


def test_indices_become_names():
    warnings = []
    plan = plan_from_json(with_goal("player2", make=[[-1, -1]]), "plan", warnings)
    assert plan.full == (
        PlanNode("RED_WOOL", "IRON_AXE", ("OBSIDIAN", "SOUL_SAND")),
        PlanNode("OBSIDIAN", "IRON_AXE", mine="OAK_PLANKS"),
        PlanNode("SOUL_SAND", "IRON_AXE", mine="BIRCH_PLANKS"),
    )
    assert plan.player2[0] == PlanNode("RED_WOOL", "IRON_AXE")
    assert (plan.disparate_knowledge, plan.disparate_skills, warnings) == (True, False, [])


def test_a_tool_index_other_than_0_means_disparate_skills():
    assert plan_from_json(with_goal(tools=[1]), "plan", []).disparate_skills


@pytest.mark.parametrize(
    ("value", "warning"),
    [
        (with_goal(make=[[0, 1]]), "cycle (RED_WOOL -> RED_WOOL)"),
        (with_goal(make=[[1, 2], [2, 1]]), "full[0].make: took the first of 2 recipes"),
        (with_goal("player1", make=[[-1, 2]]), "player1[0].make: one ingredient is hidden"),
        (plan_json(tools=["IRON_AXE", "SHEARS"]), "tools[1]: unknown tool 'SHEARS'"),
        (plan_json(player1=plan_json()["full"][:2]), "not have the same number of nodes"),
        (plan_json(materials=["RED_WOOL", "OBSIDIAN", "OBSIDIAN"]), "same material"),
    ],
)
def test_an_odd_plan_loads_with_a_warning(folder, value, warning):
    folder.edit("plan", lambda _: json.dumps(value))
    assert len(read_with_warning(folder.path, "plan_", warning).plan.full) == 3


@pytest.mark.parametrize(
    ("value", "key", "word"),
    [
        (with_goal(make=[[1, 3]]), "full[0].make", "index 3"),
        (with_goal("player2", make=[[-2, 1]]), "player2[0].make", "index -2"),
        (with_goal(make=[[1]]), "full[0].make", "two indices"),
        (with_goal(tools=[2]), "full[0].tools", "index 2"),
        (with_goal(tools=[]), "full[0].tools", "no tool"),
        (plan_json(mines=["OAK_PLANKS"]), "full[2]", "'mines'"),
        (plan_json(full=[]), "full", "no nodes"),
        ({key: item for key, item in plan_json().items() if key != "tools"}, "'tools'", "missing"),
        (plan_json(materials=["RED_WOOL", "OBSIDAN", "SOUL_SAND"]), "materials[1]", "'OBSIDIAN'"),
        ([], "[]", "object"),
    ],
)
def test_a_bad_plan_is_refused_with_its_key_and_cause(folder, value, key, word):
    folder.edit("plan", lambda _: json.dumps(value))
    _, name, error = refusal(folder.path).partition(folder.file("plan").name)
    assert name and key in error and word in error


def test_a_plan_that_is_cut_off_is_refused(folder):
    folder.edit("plan", lambda text: text[: text.index('"player1"') + 30])
    error = refusal(folder.path)
    assert "102000.json, line 6:" in error and "cut off" in error


@given(plans())
def test_a_plan_survives_json(plan):
    warnings = []
    assert plan_from_json(json.loads(json.dumps(plan_to_json(plan))), "plan", warnings) == plan
    assert warnings == []


def test_a_plan_that_the_format_cannot_hold_is_not_written():
    plan = plan_from_json(with_goal(tools=[1]), "plan", [])
    with pytest.raises(MindCraftError, match="cannot be written"):
        plan_to_json(replace(plan, disparate_skills=False))
