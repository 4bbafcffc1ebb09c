import numpy as np
import pytest
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test, render_test
from pettingzoo.utils.conversions import parallel_to_aec

from mindcraft_jax import MindCraftError, sim
from mindcraft_jax.game.vocabulary import MATERIALS
from mindcraft_jax.lab.sim.plans import Deal
from mindcraft_jax.sim import Action, Move, ScriptedPlayer, parallel_env
from tests.lab.sim.solving import solution

WAIT = {"move": 0, "say": ""}


@pytest.mark.filterwarnings("error")
def test_it_passes_pettingzoos_parallel_tests():
    parallel_api_test(parallel_env(), num_cycles=200)
    parallel_seed_test(parallel_env, num_cycles=100)


@pytest.mark.filterwarnings("ignore:.*(NumPy array|gymnasium.spaces)")  # advice against any Dict space
def test_it_passes_pettingzoos_turn_based_and_render_tests():
    api_test(parallel_to_aec(parallel_env(max_cycles=30)), num_cycles=50)
    render_test(lambda render_mode: parallel_to_aec(parallel_env(render_mode=render_mode)))


def test_scripted_agents_earn_the_reward_once_and_see_only_what_the_space_holds():
    env = parallel_env(complexity=(2, 2))
    _, infos = env.reset(seed=0)
    players = {agent: ScriptedPlayer(infos[agent]["seen"], remakes=True) for agent in env.agents}
    earned = []
    while env.agents:
        actions = {agent: player.act(infos[agent]["seen"]) for agent, player in players.items()}
        observations, rewards, terminations, truncations, infos = env.step(actions)
        assert all(observations[agent] in env.observation_space(agent) for agent in players)
        earned.append(list(rewards.values()))
    assert earned[-1] == np.sum(earned, axis=0).tolist() == [1, 1]
    assert all(terminations.values()) and not any(truncations.values())


def test_chat_reaches_the_partner_and_time_runs_out():
    env = parallel_env(max_cycles=1)
    env.reset(seed=1)
    observations, rewards, terminations, truncations, _ = env.step({"player_1": WAIT | {"say": "hi there"}})
    assert [seen["heard"] for seen in observations.values()] == ["", "hi there"]
    assert (rewards["player_1"], terminations["player_1"], truncations["player_1"]) == (0, False, True)
    with pytest.raises(MindCraftError, match="Call reset"):
        env.step({})


def test_each_agent_has_its_own_plan_and_each_seed_its_own_game():
    env = parallel_env()
    plans = {env.reset(seed=seed)[0]["player_1"]["plan"].tobytes() for seed in (0, 0, 1)}
    observations, _ = env.reset()
    assert len(plans | {observations["player_1"]["plan"].tobytes()}) == 3
    for player in (1, 2):
        rows = observations[f"player_{player}"]["plan"]
        gaps = [MATERIALS[row[0] - 1] for row in rows if row[0] and not row[1:4].any()]
        assert gaps == [node.material for node in env.world.plan.of(player) if node.hidden] != []


@pytest.mark.parametrize(
    "actions",
    [
        {"player_3": WAIT},
        {"player_1": 3},
        {"player_1": WAIT | {"move": -1}},
        {"player_2": WAIT | {"say": "\n"}},
    ],
)
def test_a_bad_action_is_named_and_takes_no_time(actions):
    env = parallel_env()
    env.reset(seed=0)
    with pytest.raises(MindCraftError, match=next(iter(actions))):
        env.step(actions)
    assert env.world.second == 0


def test_without_pettingzoo_the_extra_is_named(monkeypatch):
    monkeypatch.setattr(sim, "find_spec", lambda _: None)
    with pytest.raises(MindCraftError, match="`agents` extra"):
        parallel_env()


def test_the_order_of_a_plan_tells_nothing():
    rows = parallel_env().reset(seed=0)[0]["player_1"]["plan"]
    names = [MATERIALS[row[0] - 1] for row in rows[1:] if row[0]]
    assert names == sorted(names)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("settings", [{"plans": "tree"}, {"complexity": (8, 8), "talk_budget": 30}])
def test_symbols_pass_pettingzoos_test_with_flat_numeric_spaces(settings):
    env = parallel_env(chat="symbols", reward="progress", max_cycles=50, **settings)
    parallel_api_test(env, num_cycles=50)
    for seed in range(30):
        assert env.reset(seed=seed)[0]["player_2"] in env.observation_space("player_2")


def test_a_recipe_is_asked_for_and_told_in_symbols_and_then_remembered():
    env = parallel_env(chat="symbols", complexity=(2, 2))
    before, infos = env.reset(seed=0)
    plan, rows = infos["player_1"]["seen"].plan, env.action_space("player_1").nvec[2]
    row = next(row for row, node in enumerate(plan) if node.hidden)

    def known(vector):
        """Whether the recipe is unknown and was asked for, and its ingredients."""
        cells = vector[: rows * (29 + 2 * rows)].reshape(rows, -1)[row]
        return (
            cells[2],
            cells[7],
            tuple(plan[at % rows].material for at in np.flatnonzero(cells[9 : 9 + 2 * rows])),
        )

    recipe = env.world.plan.full[row].ingredients
    assert env.step({"player_1": [0, 2, row]})[4]["player_2"]["seen"].heard is None, (
        "It cannot tell what it lacks"
    )
    assert known(env.step({"player_1": [0, 1, row]})[0]["player_2"]) == (0, 1, recipe)
    env.step({"player_2": np.array([0, 2, row])})
    assert [known(seen["player_1"]) for seen in (before, env.step({})[0])] == [(1, 0, ()), (0, 0, recipe)]
    with pytest.raises(MindCraftError, match="three whole numbers"):
        env.step({"player_1": [0, 4, 0]})


def test_the_rewards_for_progress_add_up_to_one_and_none_is_earned_by_undoing():
    env = parallel_env(chat="symbols", reward="progress")
    env.reset(seed=0)
    deal = Deal(env.world.plan, [env.world.observe(player).tools for player in (1, 2)])
    rewards = []
    for player, move in solution(deal):
        if move == Move.TAKE and not any(rewards):
            taken, thrown = (env.step({f"player_{player}": Action(one)})[1] for one in (move, Move.DISCARD))
            assert taken["player_1"] == -thrown["player_2"] > 0
        rewards.append(env.step({f"player_{player}": Action(move)})[1]["player_1"])
    assert not env.agents and sum(rewards) == pytest.approx(1) and max(rewards) < 0.5
