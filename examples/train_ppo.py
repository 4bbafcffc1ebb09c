"""Trains one policy for both seats with Stable-Baselines3's PPO, through SuperSuit's stock wrappers.

pip install 'mindcraft-jax[agents]' supersuit stable-baselines3
python examples/train_ppo.py [STEPS]
"""

import sys
from collections.abc import Callable
from typing import Any

import supersuit
from stable_baselines3 import PPO
from stable_baselines3.common.utils import set_random_seed

from mindcraft_jax.sim import parallel_env

SETTINGS = {"chat": "symbols", "reward": "progress", "complexity": (2, 2), "max_cycles": 100}


def train(steps: int, seed: int = 0) -> PPO:
    seats = supersuit.pettingzoo_env_to_vec_env_v1(parallel_env(**SETTINGS))
    games = supersuit.concat_vec_envs_v1(seats, 8, base_class="stable_baselines3")
    # PPO's own `seed` needs a method that SuperSuit's wrappers lack.
    games.venv.reset(seed=seed)
    set_random_seed(seed)
    return PPO("MlpPolicy", games, n_steps=128, batch_size=512, learning_rate=1e-3, device="cpu").learn(steps)


def mean_progress(policy: Callable[[Any], Any], games: int = 100) -> float:
    """The share of the work that is done when time runs out, where 1 is the goal."""
    env, total = parallel_env(**SETTINGS), 0.0
    for seed in range(games):
        observations, _ = env.reset(seed=seed)
        while env.agents:
            observations, rewards, *_ = env.step({agent: policy(observations[agent]) for agent in env.agents})
            total += rewards["player_1"]
    return total / games


if __name__ == "__main__":
    model = train(int(sys.argv[1]) if sys.argv[1:] else 400_000)
    print(f"Random: {mean_progress(lambda _: model.action_space.sample()):.3f}")
    print(f"PPO:    {mean_progress(lambda seen: model.predict(seen)[0]):.3f}")
