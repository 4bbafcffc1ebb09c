"""The script that people talk to."""

import re
import runpy

import pytest

from mindcraft_jax import Plan, read_games
from mindcraft_jax.lab.sim.agents.partner import NOT_UNDERSTOOD
from mindcraft_jax.lab.sim.agents.understanding import read_line
from mindcraft_jax.lab.sim.plans import _hiding
from mindcraft_jax.sim import Action, Fetch, ScriptedPartner, World, random_deal
from tests.lab.sim.test_executor import BLUE, LIME, NODES, RED
from tests.paths import ROOT


def read(text, asked=None):
    short = (
        [topic.name, *(name.split("_")[0].lower() for name in names)]
        for topic, names in read_line(text, asked)
    )
    return "; ".join(map(" ".join, short))


@pytest.mark.parametrize(
    ("line", "meaning"),
    [
        ("what is gray made of?", "ASK_RECIPE gray"),
        ("hwo do i mkae emrald", "ASK_RECIPE emerald"),
        ("Gray? No idea how", "ASK_RECIPE gray"),
        ("can you get me some gold", "FETCH gold"),
        ("brng gld pls", "FETCH gold"),
        ("I can't lift red", "FETCH red"),
        ("bring red and blue", "FETCH red; FETCH blue"),
        ("dont bring red", "STOP red"),
        ("don\u2019t bring red, bring blue", "STOP red; FETCH blue"),
        ("yellow + gold = iron", "INGREDIENTS iron yellow gold"),
        ("iron = yellow + gold", "INGREDIENTS iron yellow gold"),
        ("put blue on lime to make red", "RECIPE red lime blue"),
        ("red is lime under blue", "RECIPE red lime blue"),
        (
            "RED_WOOL: put BLUE_WOOL on LIME_WOOL. How do I make GOLD_BLOCK?",
            "RECIPE red lime blue; ASK_RECIPE gold",
        ),
        ("I will fetch red. Can you put blue on red?", "MAKING red; STACK red blue"),
        ("whats your job", "ASK_TASK"),
        ("red is not blue on lime", ""),
        ("did you make red?", ""),
        ("i have the golden axe and the iron hoe", ""),
        ("ok, the goal is far", "AGREE"),
    ],
)
def test_a_line_is_read_as_it_is_meant(line, meaning):
    assert read(line) == meaning


def test_two_blocks_answer_a_question_unless_they_are_a_request():
    assert read("blue + lime", asked=RED) == "INGREDIENTS red blue lime"
    assert read("please put lime on blue", asked=RED) == "STACK blue lime"


def talk(*lines, hidden=(), seconds=3, tools=("IRON_AXE",)):
    """Player 1 stands by and says `lines`. Returns the world, and what the script said after the first."""
    world, said = World(Plan(NODES, NODES, _hiding(NODES, hidden), True), [["IRON_AXE"], tools]), []
    script = ScriptedPartner(world.observe(2))
    for line in [*[None] * 4, *lines, *[None] * seconds]:
        world.step(Action(say=line), script.act(world.observe(2)))
        said += filter(None, [world.second > 5 and world.said(2)])
    return world, said


@pytest.mark.parametrize(
    ("line", "reply"),
    [
        ("what is red made of?", "red wool .*lime wool on blue wool"),
        ("red is blue on lime", "red wool .*lime wool on blue wool"),
        ("how do i make blue", "blue wool .*mine"),
        ("can you get me some lime", "bring lime wool"),
        ("get me some iron", "cannot .*iron block.*iron hoe"),
        ("ok: put iron on red", "no red wool .*bench"),
        ("bring cyan", "plan .*no cyan wool"),
        ("lovely weather", re.escape(NOT_UNDERSTOOD)),
    ],
)
def test_it_says_back_what_it_understood_or_why_it_cannot_help(line, reply):
    (said,) = talk(line)[1]
    assert re.search(reply, said)


def test_it_fetches_what_it_is_asked_for_and_not_what_is_called_off():
    assert (LIME,) in talk("bring lime", hidden=[1], seconds=30)[0].state.bench
    world, said = talk("bring lime", "dont bring lime", hidden=[1], seconds=30)
    assert world.state.made[1] == () and "leave lime wool" in said[1]


@pytest.mark.parametrize("recipe", ["blue + lime = red", "lime + blue = red", "lime and blue"])
def test_it_finds_the_order_of_a_recipe_that_came_without_one(recipe):
    world, said = talk(recipe, hidden=[1], seconds=150)
    assert said[0].startswith("got it: red wool is") and RED in world.state.made[1]


def test_it_says_when_a_recipe_is_wrong_and_asks_again():
    said = talk("red = blue + iron", hidden=[1], seconds=200, tools=("IRON_AXE", "IRON_HOE"))[1]
    wrong = next(at for at, line in enumerate(said) if "do not combine either way" in line)
    assert "how do I make red wool?" in said[wrong:]


def test_it_asks_for_help_where_it_lacks_the_tool():
    world = World(Plan(NODES, NODES, NODES, True), [["IRON_AXE"], ["IRON_HOE"]])
    script, said = ScriptedPartner(world.observe(2)), []
    for second in range(40):
        world.step(None if second else Fetch(BLUE), script.act(world.observe(2)))
        said += filter(None, [world.said(2)])
    fetch, stack = said
    assert "bring blue wool" in fetch and "lime wool on blue wool" in stack


@pytest.mark.parametrize("plans", ["tree", "authors"])
def test_two_of_them_finish_every_deal_without_talking_in_circles(plans):
    for seed in range(15):
        world, lines = World(*random_deal(seed, plans).by_name()), 0
        scripts = [ScriptedPartner(world.observe(player)) for player in (1, 2)]
        while not world.finished and world.second < 600:
            world.step(*(script.act(world.observe(seat)) for seat, script in enumerate(scripts, 1)))
            lines += bool(world.said(1)) + bool(world.said(2))
        assert world.finished and lines < 50


def test_it_reads_most_real_questions_and_recipes(real_games):
    benchmark = runpy.run_path(ROOT / "benchmarks" / "understanding.py")
    lines = [line for game in read_games(real_games / "games.jsonl") for line in game.utterances]
    questions, recipes, misread, others = (
        count / total for count, total in benchmark["measure"](lines, read_line).values()
    )
    assert min(questions, recipes) > 0.8 and max(misread, others) < 0.05
