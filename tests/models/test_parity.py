"""The models give what the authors' code gave on the sample game."""

from functools import partial

import jax
import numpy as np
import pytest

from mindcraft_jax.config.config import Config
from mindcraft_jax.game.vocabulary import KINDS
from mindcraft_jax.models import reference_weights
from mindcraft_jax.models.network import Network
from mindcraft_jax.tasks.beliefs import TASKS
from mindcraft_jax.training.optimizer import initial_state
from mindcraft_jax.training.train import train_step
from tests import reference
from tests.small import encoder_for


def paper_config(core, **settings):
    return Config(protocol="paper", core=core, text_encoder="tests.reference:SampleText", **settings)


@pytest.mark.parametrize("inputs", ["D", "V", "D+V"])
@pytest.mark.parametrize("core", ["lstm", "gru", "transformer"])
def test_all_nine_heads_give_the_sample_logits(core, inputs):
    config = paper_config(core, inputs=inputs)
    encoder, views = encoder_for(config, [reference.model_game()])
    # The samples run all nine heads on a player's own view, which no config asks for.
    object.__setattr__(config, "task", tuple(TASKS))
    state = reference.state_dict(core)
    network = Network(config, 1024)
    weights, apply = reference_weights.convert(state, network), jax.jit(network.apply)
    cases = [case for case in reference.expected(core)["logits"] if case["inputs"] == inputs]
    for view, case in zip(views, cases, strict=True):
        logits, _ = apply(weights, encoder.encode(view).batch)
        for task in TASKS:
            wanted = case["heads"][reference_weights.head_name(task)]
            np.testing.assert_allclose(logits[task][0, : len(wanted)], wanted, rtol=0, atol=1e-5)


@pytest.mark.parametrize("core", ["lstm", "transformer"])
def test_six_training_steps_give_the_sample_losses(core):
    training = reference.expected(core)["training"]
    config = paper_config(core, inputs=training["inputs"], task=KINDS[2], dropout=0.0)
    encoder, views = encoder_for(config, [reference.model_game()], training=True)
    network = Network(config, 1024)
    state = initial_state(network, reference_weights.convert(reference.state_dict(core), network))
    step, losses = jax.jit(partial(train_step, network)), []
    for observer in training["views"]:
        state, loss = step(state, encoder.encode(views[observer - 1]), jax.random.key(0))
        losses.append(float(loss))
    np.testing.assert_allclose(losses[:3], training["losses"][:3], rtol=2e-3)
    np.testing.assert_allclose(losses[3:], training["losses"][3:], rtol=3e-2)
