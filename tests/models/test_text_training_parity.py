"""A trained encoder starts from its own library's vectors, and its gradients are those of PyTorch."""

import jax
import numpy as np
import pytest

from mindcraft_jax.encoders.cache import text_vectors
from mindcraft_jax.models.network import Network
from tests.encoders.made_up_bert import POSITIONS, WIDTH, shared_bert, write_bert, write_sentence_bert
from tests.models.tuned_models import TEXTS, batch_for, tuned, vectors_of
from tests.small import assert_trees_close, unsaturated_weights

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.slow

POOLINGS = {
    "mean": ({"pooling_mode_mean_tokens": True, "pooling_mode_cls_token": False}, "Normalize"),
    "cls": ({"pooling_mode_cls_token": True},),
    "max": ({"pooling_mode": "max"},),
    "root": ({"pooling_mode_mean_sqrt_len_tokens": True},),
}


@pytest.mark.parametrize("pooling", [*POOLINGS, "no modules"])
def test_a_sentence_encoder_starts_from_the_vectors_of_its_own_library(pooling, tmp_path):
    folder = (
        write_sentence_bert(tmp_path, *POOLINGS[pooling]) if pooling in POOLINGS else write_bert(tmp_path)
    )
    network = Network(config := tuned("full", folder, text_pooling="own"), WIDTH)
    weights, frozen = (
        network.with_pretrained(unsaturated_weights(network)),
        text_vectors(folder, TEXTS, None, "own"),
    )
    vectors = jax.jit(vectors_of, static_argnums=0)(network, weights, batch_for(config))
    np.testing.assert_allclose(vectors[0, : len(TEXTS)], [frozen[text] for text in TEXTS], atol=1e-5)


@pytest.mark.parametrize("way", ["lora", "full"])
@pytest.mark.parametrize("pooling", ["pooler", "own"])
def test_the_encoders_gradients_are_those_of_transformers(way, pooling, tmp_path):
    from safetensors.torch import save_file
    from transformers import BertModel

    network = Network(config := tuned(way, text_pooling=pooling), WIDTH)
    batch, weights = batch_for(config), network.with_pretrained(unsaturated_weights(network))
    direction = np.random.default_rng(0).normal(size=(*batch.utterance_mask.shape, WIDTH)).astype(np.float32)

    def loss(params):
        return (vectors_of(network, weights._replace(params=params), batch) * direction).sum()

    ours = {name: one for name, one in jax.jit(jax.grad(loss))(weights.params).items() if "text_enc" in name}

    model = BertModel.from_pretrained(shared_bert()).eval()
    model.embeddings.word_embeddings.padding_idx = None  # A "[PAD]" that was typed is a word like any other.
    adapters = {
        name: torch.tensor(weights.params[name], requires_grad=True) for name in ours if "lora" in name
    }
    for at, layer in enumerate(model.encoder.layer if adapters else ()):
        for name in ("query", "value"):
            down, up = (adapters[f"text_encoder/adapters/{name}/lora_{half}"][at] for half in "ab")
            getattr(layer.attention.self, name).register_forward_hook(
                lambda _, inputs, output, down=down, up=up: output + inputs[0] @ down @ up
            )
    real = batch.utterance_mask
    tokens, mask = (torch.tensor(one[real][:, :POSITIONS]).long() for one in (batch.tokens, batch.token_mask))
    output = model(tokens, mask, token_type_ids=torch.full_like(tokens, pooling == "pooler"))
    mean = (output.last_hidden_state * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
    ((output.pooler_output if pooling == "pooler" else mean) * torch.tensor(direction[real])).sum().backward()

    theirs = {name: adapter.grad.numpy() for name, adapter in adapters.items()}
    if way == "full":  # Stored as a model, the gradients get our names and layout from the reader of weights.
        gradients = {name: one.grad for name, one in model.named_parameters() if one.grad is not None}
        stored = Network(tuned(way, write_bert(tmp_path), text_pooling=pooling), WIDTH)
        save_file(gradients, tmp_path / "model.safetensors")
        theirs = {name: stored.with_pretrained(weights).params[name] for name in ours}
    assert max(np.abs(one).max() for one in theirs.values()) > 0.1
    assert_trees_close(ours, theirs, 1e-4)
