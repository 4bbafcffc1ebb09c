"""The choice of optimiser and schedule, and frozen parts."""

import jax
import numpy as np
import optax
import pytest

from mindcraft_jax import MindCraftError, load_config, train
from mindcraft_jax.config.config import FIELDS
from mindcraft_jax.training.optimizer import learning_rate, make_optimizer, with_decay_updates
from tests.small import best_weights, small_config


def after_two_updates(optimizer):
    params = {"w": np.array([1.0, -2.0], np.float32)}
    state = optimizer.init(params)
    for gradient in ([0.3, 0.1], [-0.2, 0.4]):
        updates, state = optimizer.update({"w": np.array(gradient, np.float32)}, state, params)
        params = optax.apply_updates(params, updates)
    return params["w"]


@pytest.mark.parametrize("name", FIELDS["optimizer"].metadata["declaration"].choices)
def test_each_optimiser_is_optaxs(name):
    config = small_config(optimizer={"name": name, "learning_rate": 0.1, "weight_decay": 0.5})
    if name in ("adamw", "lion", "lamb"):
        wanted = getattr(optax, name)(0.1, weight_decay=0.5)
    else:
        options = {"momentum": 0.9} if name == "sgd" else {}
        wanted = optax.chain(optax.add_decayed_weights(0.5), getattr(optax, name)(0.1, **options))
    np.testing.assert_allclose(after_two_updates(make_optimizer(config)), after_two_updates(wanted), 1e-5)


@pytest.mark.parametrize(
    ("schedule", "rates"),
    [
        ("constant", [0.2, 1, 1, 1, 1]),
        ("linear", [0.2, 1, 0.75, 0.5, 0]),
        ("cosine", [0.2, 1, 0.85355, 0.5, 0]),
    ],
)
def test_a_schedule_warms_up_and_ends_with_the_last_epoch(schedule, rates):
    config = small_config(schedule=schedule, warmup_updates=4, learning_rate=1, epochs=4, batch_size=2)
    rate = learning_rate(with_decay_updates(config, views=5))
    np.testing.assert_allclose([rate(update) for update in (0, 4, 6, 8, 12)], rates, atol=1e-5)


@pytest.mark.slow
def test_frozen_parts_keep_their_weights_and_the_rest_learn(small_run, small_data, tmp_path):
    settings = {"frozen": "core,heads/task/output", "schedule": "cosine", "optimizer": "adamw", "epochs": 1}
    train(small_config(init_from=small_run, **settings), small_data, tmp_path)
    same = jax.tree.map(np.array_equal, best_weights(small_run).params, best_weights(tmp_path).params)
    assert same == {name: name.startswith(("core/", "heads/task/output/")) for name in same}


@pytest.mark.parametrize(
    ("frozen", "message"),
    [("cor", "Did you mean 'core'"), ("blank,core,heads,plan_encoder", "nothing to train")],
)
def test_a_mistaken_part_is_refused(small_data, tmp_path, frozen, message):
    with pytest.raises(MindCraftError, match=message):
        train(small_config(frozen=frozen), small_data, tmp_path)


def test_a_schedule_that_ends_before_its_warm_up_is_refused():
    with pytest.raises(MindCraftError, match="over warmup_updates"):
        load_config("lstm", schedule="linear", warmup_updates=10, decay_updates=5)
