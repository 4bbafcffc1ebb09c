import numpy as np
import pytest

from mindcraft_jax.game.pairing import reference_pairs
from mindcraft_jax.game.vocabulary import ANSWERS, KINDS
from mindcraft_jax.lab.sim.actions import Action
from mindcraft_jax.lab.sim.chat import named_materials, words_of
from mindcraft_jax.lab.sim.plans import random_plan
from mindcraft_jax.lab.sim.scripted import ScriptedPlayer
from mindcraft_jax.lab.sim.simulation import simulate_game
from mindcraft_jax.lab.sim.world import World


def agreement(games, kind, start=0.0, end=1.0):
    return np.mean(
        [
            first.belief(kind).answer == second.belief(kind).answer
            for game in games
            for first, second in reference_pairs(game.reports)
            if start <= first.second / game.seconds < end
        ]
    )


@pytest.fixture
def games(hundred):
    return [simulated.game for simulated in hundred]


def is_finished(simulated):
    return any(simulated.game.plan.full[0].material in made for made in simulated.truth[-1].state.made)


def test_the_players_reach_the_goal(hundred):
    assert all(map(is_finished, hundred))


@pytest.mark.slow
def test_the_players_reach_the_goal_in_a_thousand_more_games():
    assert all(is_finished(simulate_game(77, index, video=False)) for index in range(1000))


def test_the_games_are_within_a_quarter_of_the_published_figures(games):
    assert np.mean([game.seconds for game in games]) == pytest.approx(443, rel=0.25)
    assert np.mean([len(game.utterances) for game in games]) == pytest.approx(20.5, rel=0.25)
    assert np.mean([len(reference_pairs(game.reports)) for game in games]) == pytest.approx(4.4, rel=0.25)
    assert [agreement(games, kind) for kind in KINDS] == pytest.approx([0.66, 0.61, 0.36], rel=0.25)


def test_each_disparity_raises_the_amount_of_chat(games):
    def lines(*configuration):
        chosen = (g for g in games if (g.plan.disparate_knowledge, g.plan.disparate_skills) == configuration)
        return np.mean([len(game.utterances) for game in chosen])

    assert lines(False, False) < lines(True, False) < lines(True, True)
    assert lines(False, False) < lines(False, True) < lines(True, True)


@pytest.mark.parametrize("kind", ["knowledge", "task"])
def test_agreement_rises_during_a_game(games, kind):
    assert agreement(games, kind, start=0.5) > agreement(games, kind, end=0.5) + 0.05


def test_both_players_are_asked_every_75_seconds_and_use_every_answer(games):
    for game in games:
        pairs = reference_pairs(game.reports)
        assert sorted(first.second for first, _ in pairs) == list(range(75, 75 * len(pairs) + 1, 75))
        assert all(
            first.belief(kind).about != second.belief(kind).about for first, second in pairs for kind in KINDS
        )
    for kind in KINDS:
        assert {report.belief(kind).answer for game in games for report in game.reports} == set(ANSWERS[kind])


def test_answers_mostly_follow_the_truth_of_their_second(hundred):
    right = {kind: [] for kind in KINDS}
    for simulated in hundred:
        for report in simulated.game.reports:
            moment = simulated.truth[report.second]
            beliefs, made = moment.beliefs[report.player - 1], moment.state.made[report.player - 1]
            true = {
                "status": "YES" if report.status.material in made else "NO",
                "knowledge": "YES" if report.knowledge.material in beliefs.knows else "NO",
                "task": beliefs.task or "NOT_SURE",
            }
            for kind in KINDS:
                if report.belief(kind).about == "self":
                    right[kind].append(report.belief(kind).answer == true[kind])
    assert all(0.7 < np.mean(hits) < 1 for hits in right.values())


def test_a_hidden_recipe_is_known_only_after_the_partner_types_it(hundred):
    learnt = 0
    for simulated in hundred:
        for player in (1, 2):
            for node in filter(lambda node: node.hidden, simulated.game.plan.of(player)):
                told = [
                    line.second
                    for line in simulated.game.utterances
                    if line.player != player
                    and len(named := named_materials(words_of(line.text))) == 3
                    and node.material in named
                ]
                knows = [node.material in moment.beliefs[player - 1].knows for moment in simulated.truth]
                if any(knows):
                    assert knows.index(True) - 1 in told
                    learnt += 1
    assert learnt > 100


def test_the_players_make_mistakes_and_hold_false_beliefs(hundred):
    moments = [moment for simulated in hundred for moment in simulated.truth]
    assert any(len(stack) == 2 for moment in moments for stack in moment.state.bench)
    right = np.mean([moment.beliefs[0].partner_task == moment.beliefs[1].task for moment in moments])
    assert 0.25 < right < 0.75


@pytest.mark.parametrize(
    "line", ["", "?!", "é ☃", "red on red", "made {0}", "{0} on {1}", "{0} = {1} on {2}", "fetch {0}"]
)
def test_a_scripted_player_plays_on_whatever_the_other_seat_types(line):
    plan = random_plan(3, disparate_knowledge=False, disparate_skills=False)
    names = [node.material for node in reversed(plan.full)]
    world = World(plan)
    player = ScriptedPlayer(world.observe(2))
    while not world.finished and world.second < 5000:
        world.step(
            Action(say=line.format(*names) if world.second == 5 else None), player.act(world.observe(2))
        )
    assert world.finished


def test_the_players_finish_the_authors_plans_though_a_block_is_needed_twice():
    remade = 0
    for index in range(24):
        simulated = simulate_game(0, index, video=False, plans="authors")
        made = sum(simulated.truth[-1].state.made, ())
        assert simulated.game.plan.full[0].material in made
        remade += any(made.count(node.material) > 1 for node in simulated.game.plan.full if not node.mine)
    assert remade >= 5
