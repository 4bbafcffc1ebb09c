"""The encoder inside a model: it starts as the frozen one, skips padding, and has a rate of its own."""

import json

import jax
import numpy as np
import pytest

from mindcraft_jax import MindCraftError
from mindcraft_jax.config.unused import why_unused
from mindcraft_jax.encoders.cache import SAMPLE, text_vectors
from mindcraft_jax.encoders.tunable import TunableEncoder
from mindcraft_jax.models.network import Network
from mindcraft_jax.models.packing import Lines, sum_over_windows
from mindcraft_jax.training.optimizer import make_optimizer
from tests.encoders.made_up_bert import POSITIONS, WIDTH, shared_bert, write_bert, write_sentence_bert
from tests.encoders.tiny_bert import change_config
from tests.models.tuned_models import batch_for, tuned, vectors_of
from tests.small import assert_trees_close, unsaturated_weights


@pytest.mark.slow
@pytest.mark.parametrize("way", ["lora", "full"])
def test_before_its_first_update_a_model_gives_the_frozen_models_logits(way):
    def logits(config):
        network = Network(config, WIDTH)
        weights = network.with_pretrained(jax.jit(network.initialise)(jax.random.key(0)))
        return jax.jit(network.apply)(weights, batch_for(config))[0]

    assert_trees_close(logits(tuned(way)), logits(tuned("frozen")), 1e-6)


def test_its_vectors_are_the_frozen_encoders_even_for_a_line_that_is_cut():
    network = Network(config := tuned("full"), WIDTH)
    batch, weights = batch_for(config), network.with_pretrained(unsaturated_weights(network))
    assert batch.text is None
    assert batch.token_mask.sum(-1).max() == POSITIONS
    vectors = jax.jit(vectors_of, static_argnums=0)(network, weights, batch)
    np.testing.assert_allclose(vectors, batch_for(tuned("frozen")).text, atol=1e-5)


@pytest.mark.parametrize(
    ("lengths", "windows"), [([0] * 50, 0), ([3, 0, 0, 5, *[0] * 46], 1), ([5, 4, 4, 8], 3)]
)
def test_only_real_tokens_are_encoded_and_each_once(lengths, windows):
    def count(trained, fixed, window):
        return np.array([1, 0]) + np.array([0, 1]) * (window.tokens * (window.lines < len(lengths))).sum()

    tokens = np.arange(len(lengths) * 8).reshape(-1, 8)
    total = sum(row[:length].sum() for row, length in zip(tokens, lengths, strict=True))
    lines = Lines(jax.numpy.array(tokens), jax.numpy.array(lengths))
    assert sum_over_windows(count, 8, None, None, lines).tolist() == [windows, total]


@pytest.mark.parametrize(
    ("way", "given", "rate"), [("lora", None, 2e-4), ("full", None, 2e-5), ("full", 0.1, 0.1)]
)
def test_the_encoder_has_a_rate_of_its_own_and_no_weight_decay(way, given, rate):
    optimizer = make_optimizer(tuned(way, text_learning_rate=given, learning_rate=0.5, weight_decay=1))
    params = dict.fromkeys(("heads/bias", "text_encoder/bias"), np.ones(2, np.float32))
    gradient = dict.fromkeys(params, np.array([0.1, 0], np.float32))
    updates, _ = jax.jit(lambda: optimizer.update(gradient, optimizer.init(params), params))()
    np.testing.assert_allclose(updates["text_encoder/bias"], [-rate, 0], rtol=1e-4)
    np.testing.assert_allclose(updates["heads/bias"], [-0.5, -0.5], rtol=1e-4)


def test_lora_trains_only_its_adapters_and_the_model_keeps_its_names():
    frozen, lora = (Network(tuned(way, lora_rank=3), WIDTH).shapes.params for way in ("frozen", "lora"))
    assert frozen.keys() < lora.keys()
    assert {name: lora[name].shape for name in lora.keys() - frozen.keys()} == {
        f"text_encoder/adapters/{name}/lora_{half}": shape
        for name in ("query", "value")
        for half, shape in {"a": (2, WIDTH, 3), "b": (2, 3, WIDTH)}.items()
    }


def test_an_encoder_that_cannot_be_trained_is_refused_with_those_that_can(tmp_path):
    write_bert(tmp_path / "roberta")
    change_config(tmp_path / "roberta", model_type="roberta")
    prompted = write_sentence_bert(tmp_path / "prompted", {})
    prompts = {"prompts": {"query": "query: "}, "default_prompt_name": "query"}
    (tmp_path / "prompted" / "config_sentence_transformers.json").write_text(json.dumps(prompts))
    causes = {
        "mentions": "cannot be trained",
        "tests.small:SmallText": "cannot be trained",
        str(tmp_path / "roberta"): "roberta",
        write_sentence_bert(tmp_path / "a", {}, "Dense"): "Dense",
        write_sentence_bert(tmp_path / "b", {"pooling_mode": ["cls", "max"]}): "cls and max",
        write_sentence_bert(tmp_path / "c", {"pooling_mode_lasttoken": True}): "lasttoken",
        prompted: "prompt",
    }
    for encoder, cause in causes.items():
        with pytest.raises(MindCraftError, match=f"{cause}.*MiniLM.*text_training=frozen"):
            Network(tuned("lora", encoder), WIDTH)


def test_settings_of_fine_tuning_that_have_no_effect_are_named():
    assert "frozen" in why_unused("text_learning_rate", 0.1, [tuned("frozen")])
    assert "full" in why_unused("lora_rank", 4, [tuned("full")])
    assert "no dialogue" in why_unused("text_training", "lora", [tuned("lora", inputs="V")])
    assert why_unused("lora_rank", 4, [tuned("lora")]) is None


def test_the_vectors_that_pin_an_encoder_are_the_frozen_ones():
    frozen = text_vectors(shared_bert(), SAMPLE, None)
    sample = TunableEncoder(shared_bert(), "auto").sample()
    np.testing.assert_allclose(sample, [frozen[text] for text in SAMPLE], atol=1e-5)
