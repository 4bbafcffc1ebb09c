"""The kernels against the stock operations, weight by weight."""

import re
from dataclasses import replace

import jax
import numpy as np
import pytest

from mindcraft_jax.data.sizes import Size
from mindcraft_jax.models.kernels.cnn import EPSILON, SHAPES
from mindcraft_jax.models.network import Network
from tests.small import SmallText, encoder_for, random_game, small_config, unsaturated_weights


def both_forms(config):
    return [Network(replace(config, fast_forms=fast), SmallText.width) for fast in (True, False)]


def batch_for(config):
    encoder, views = encoder_for(config, [random_game(0, 20, video=config.uses_video)], training=True)
    return encoder.encode(views[0], Size(32, 8, 4, 21)).batch


def assert_each_close(got, wanted, tolerance, but="^$"):
    """Each array is judged by its own size, so that a small one cannot hide behind the others."""
    for name in (name for name in wanted if not re.search(but, name)):
        assert np.linalg.norm(got[name] - wanted[name]) <= tolerance * np.linalg.norm(wanted[name]), name


@pytest.mark.parametrize("training", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_the_cnns_output_statistics_and_every_gradient(training):
    config = small_config(inputs="V", dropout=0.2)
    networks, batch = both_forms(config), batch_for(config)
    weights, rng = unsaturated_weights(networks[0]), np.random.default_rng(1)
    own = {name: array for name, array in weights.params.items() if name.startswith("frame_encoder")}
    for name in (name for name in own if name.endswith("scale")):
        own[name][::3] *= -1  # which turns the largest of a window into the smallest
    probe = rng.normal(size=(1, 32, 512)).astype(np.float32) * batch.step_mask[..., None]

    def differentiated(network):
        def loss(params):
            model = network.model(jax.device_put(weights._replace(params=weights.params | params)))
            seen = model.frame_encoder(
                batch.frames, batch.step_mask, jax.random.key(1)[None] if training else None
            )
            return (seen * probe).sum(), {"output": seen[:, :20]} | network.weights_of(model).stats

        return jax.jit(jax.grad(loss, has_aux=True))(own)

    (gradient, results), (wanted_gradient, wanted) = map(differentiated, networks)
    assert_each_close(results, wanted, 1e-4)
    # In training a norm takes away its convolution's bias, so both gradients are rounding error.
    biases = r"conv/bias"
    assert_each_close(gradient, wanted_gradient, 5e-3, but=biases if training else "^$")
    for block in range(len(SHAPES)):
        bias, norm = (f"frame_encoder/blocks/{block}/{part}" for part in ("conv/bias", "before_pool"))
        gain = own[f"{norm}/scale"] / np.sqrt(weights.stats[f"{norm}/variance"] + EPSILON)
        through_norm = gain * gradient[f"{norm}/bias"]
        error = gradient[bias] - (0 if training else through_norm)
        assert np.linalg.norm(error) < 1e-2 * np.linalg.norm(through_norm), bias


@pytest.mark.parametrize("core", ["gru", "transformer"])
@pytest.mark.slow
def test_the_cores_hidden_states_and_every_gradient(core):
    config = small_config(core=core, dropout=0.2, task="task")
    networks, batch = both_forms(config), batch_for(config)
    weights = unsaturated_weights(networks[0])

    def differentiated(network):
        def loss(params):
            logits, _ = network.apply(weights._replace(params=params), batch, jax.random.key(1)[None])
            return (logits["task"][0, :3] ** 2).sum()

        model = network.model(weights)
        inside = {"hidden": model.hidden_states(batch)}
        if core == "transformer":
            inside["attention"] = model.attention_weights(batch)
        return jax.grad(loss)(weights.params) | inside

    assert_each_close(*(jax.jit(differentiated, static_argnums=0)(network) for network in networks), 1e-4)
