"""BERT (Devlin et al., 2019) for inference, up to its pooled output."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "gelu": partial(jax.nn.gelu, approximate=False),
    "gelu_new": jax.nn.gelu,
    "gelu_pytorch_tanh": jax.nn.gelu,
    "relu": jax.nn.relu,
}

_Hidden = Float[Array, "text token width"]
_Mask = Bool[Array, "text token"]


@dataclass(frozen=True)
class BertConfig:
    """The names and defaults are those of transformers' config.json."""

    vocab_size: int = 30522
    hidden_size: int = 768
    num_hidden_layers: int = 12
    num_attention_heads: int = 12
    intermediate_size: int = 3072
    hidden_act: str = "gelu"
    max_position_embeddings: int = 512
    type_vocab_size: int = 2
    layer_norm_eps: float = 1e-12


def _layer_norm(config: BertConfig, rngs: nnx.Rngs) -> nnx.LayerNorm:
    return nnx.LayerNorm(
        config.hidden_size, epsilon=config.layer_norm_eps, use_fast_variance=False, rngs=rngs
    )


class BertLayer(nnx.Module):
    def __init__(self, config: BertConfig, rngs: nnx.Rngs) -> None:
        width = config.hidden_size
        self.config = config
        self.query = nnx.Linear(width, width, rngs=rngs)
        self.key = nnx.Linear(width, width, rngs=rngs)
        self.value = nnx.Linear(width, width, rngs=rngs)
        self.attention_output = nnx.Linear(width, width, rngs=rngs)
        self.attention_norm = _layer_norm(config, rngs)
        self.intermediate = nnx.Linear(width, config.intermediate_size, rngs=rngs)
        self.output = nnx.Linear(config.intermediate_size, width, rngs=rngs)
        self.output_norm = _layer_norm(config, rngs)

    def __call__(self, hidden: _Hidden, mask: _Mask) -> _Hidden:
        by_head = (*mask.shape, self.config.num_attention_heads, -1)
        query, key, value = (
            project(hidden).reshape(by_head) for project in (self.query, self.key, self.value)
        )
        attended = jax.nn.dot_product_attention(query, key, value, mask=mask[:, None, None, :])
        hidden = self.attention_norm(hidden + self.attention_output(attended.reshape(hidden.shape)))
        activation = ACTIVATIONS[self.config.hidden_act]
        return self.output_norm(hidden + self.output(activation(self.intermediate(hidden))))


class Bert(nnx.Module):
    """The layers' weights are stacked and scanned over, so that one layer is compiled and not 24."""

    def __init__(self, config: BertConfig, rngs: nnx.Rngs) -> None:
        width = config.hidden_size
        self.words = nnx.Embed(config.vocab_size, width, rngs=rngs)
        self.positions = nnx.Embed(config.max_position_embeddings, width, rngs=rngs)
        self.token_types = nnx.Embed(config.type_vocab_size, width, rngs=rngs)
        self.embedding_norm = _layer_norm(config, rngs)
        keys = jax.random.split(rngs.params(), config.num_hidden_layers)
        self.layers = nnx.vmap(lambda key: BertLayer(config, nnx.Rngs(key)))(keys)
        self.pooler = nnx.Linear(width, width, rngs=rngs)

    def __call__(self, tokens: Int[Array, "text token"], mask: _Mask) -> Float[Array, "text width"]:
        """Every token has type 1, as in the authors' code, unless the model has only type 0."""
        token_type = jnp.array(min(1, self.token_types.num_embeddings - 1))
        embedded = self.words(tokens) + self.token_types(token_type)
        hidden = self.embedding_norm(embedded + self.positions(jnp.arange(tokens.shape[1])))
        hidden, _ = jax.lax.scan(lambda hidden, layer: (layer(hidden, mask), None), hidden, self.layers)
        return jnp.tanh(self.pooler(hidden[:, 0]))
