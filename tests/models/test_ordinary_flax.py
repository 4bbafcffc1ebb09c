"""Stock recurrent layers, stored random streams and constant arrays work in a model from outside."""

import jax
import numpy as np
import pytest

from mindcraft_jax import evaluate, train
from mindcraft_jax.models.network import Network
from tests.models.ordinary_flax import CONFIGS_SEEN
from tests.small import SmallText, best_weights, encoder_for, random_game, small_config
from tests.training.runs import assert_identical, train_until

CONFIG = small_config(model="tests.models.ordinary_flax:Ordinary", seed=5, epochs=2, task="status")


@pytest.mark.slow
def test_it_sees_its_true_config_resumes_exactly_and_keeps_its_constants(small_data, tmp_path):
    CONFIGS_SEEN.clear()
    train(CONFIG, small_data, tmp_path / "unbroken")
    assert set(CONFIGS_SEEN) == {CONFIG}
    train_until(10, CONFIG, small_data, tmp_path / "resumed")
    train(CONFIG, small_data, tmp_path / "resumed")
    assert_identical(tmp_path / "resumed", tmp_path / "unbroken")
    np.testing.assert_allclose(
        best_weights(tmp_path / "resumed").stats["table"], np.sin(np.arange(100)), atol=1e-6
    )
    assert evaluate(tmp_path / "resumed") == evaluate(tmp_path / "unbroken")


def test_its_dropout_follows_the_key_and_is_off_in_evaluation():
    network, (encoder, views) = Network(CONFIG, SmallText.width), encoder_for(CONFIG, [random_game(0)])
    weights, batch = jax.jit(network.initialise)(jax.random.key(0)), encoder.encode(views[0]).batch
    apply = jax.jit(lambda keys: network.apply(weights, batch, keys)[0]["status"])
    first, again, other = (apply(jax.random.key(seed)[None]) for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.allclose(first, other)
    model = network.model(weights)
    assert model.dropout.deterministic and model.attention.deterministic
