"""The example's stock trainer, on the environment as it is."""

import runpy

import pytest

from tests.paths import ROOT

pytest.importorskip("torch")


def test_ppo_trains_through_supersuits_wrappers():
    pytest.importorskip("stable_baselines3")
    example = runpy.run_path(ROOT / "examples" / "train_ppo.py")
    model = example["train"](2048)
    assert model.num_timesteps == 2048 and model.n_envs == 16
    assert model.rollout_buffer.rewards.any(), "Some progress was rewarded"
    assert (example["train"](2048).rollout_buffer.rewards == model.rollout_buffer.rewards).all()
    assert 0 <= example["mean_progress"](lambda seen: model.predict(seen)[0], games=1) < 1
