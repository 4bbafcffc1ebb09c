"""`text_training=lora` and `full`: a BERT inside the model turns a batch's tokens into its text vectors.

The model behind it is unchanged. See `docs/reference/fine-tuning.md`.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from mindcraft_jax.config.config import Config
from mindcraft_jax.data.batch import Batch
from mindcraft_jax.encoders.bert import Bert
from mindcraft_jax.encoders.tunable import TunableEncoder
from mindcraft_jax.models.interfaces import Logits, Model
from mindcraft_jax.models.layers import arithmetic
from mindcraft_jax.models.packing import Lines, Window, sum_over_windows

ENCODER = "text_encoder"
"""The part that holds all of the encoder's weights."""
LORA_BASE = f"{ENCODER}/lora_base"
"""The part that holds the pretrained weights under LoRA. They never change, and are never stored."""
WRAPPED = "wrapped_model/"
"""Weights are named without this prefix, so that their names are those of a frozen run."""

_ADAPTED = ("query", "value")  # as in Hu et al. (2021)
_SHORTEST_WINDOW, _LONGEST_WINDOW = 128, 512


class Pretrained(nnx.Variable):
    """A weight that is not an `nnx.Param`, so that no optimiser trains it."""


class TrainableBert(nnx.Module):
    """BERT and its pooling. Its weights are zeros until `pretrained_weights` replace them."""

    def __init__(self, config: Config, encoder: TunableEncoder, rngs: nnx.Rngs) -> None:
        self.pooling, self.precision = encoder.pooling, config.precision
        self.width = width = encoder.config.hidden_size
        lora = config.text_training == "lora"
        bert = jax.tree.map(
            lambda shape: (Pretrained if lora else nnx.Param)(jnp.zeros(shape.shape)),
            nnx.eval_shape(lambda: Bert(encoder.config, nnx.Rngs(0), pooler=encoder.pooling.pooler)),
            is_leaf=lambda node: isinstance(node, nnx.Variable),
        )

        def make_adapters(key: PRNGKeyArray) -> nnx.Dict:
            rngs = nnx.Rngs(key)
            return nnx.Dict({name: nnx.LoRA(width, config.lora_rank, width, rngs=rngs) for name in _ADAPTED})

        keys = jax.random.split(rngs.params(), encoder.config.num_hidden_layers)
        self.bert, self.lora_base = None if lora else bert, bert if lora else None
        self.adapters = nnx.vmap(make_adapters)(keys) if lora else None

    def __call__(
        self, tokens: Int[Array, "line token"], mask: Bool[Array, "line token"], window: int
    ) -> Float[Array, "line width"]:
        """Returns each line's vector, or zeros if it has no tokens. It encodes `window` tokens at a time."""
        graph, *states = nnx.split(self, nnx.Param, ...)
        trained, fixed = states
        count = len(tokens)

        def pool_window(trained: nnx.State, fixed: nnx.State, window: Window) -> Array:
            own = nnx.merge(graph, trained, fixed)
            with arithmetic(own.precision):
                hidden = own.layers.packed(*window, own.pooling.token_type, own.adapters)
            return own.pooling.reduce(hidden, window.positions, window.lines, count)

        lines = Lines(tokens, mask.sum(1, dtype=jnp.int32))
        pooled = sum_over_windows(pool_window, max(window, tokens.shape[1]), trained, fixed, lines)
        with arithmetic(self.precision):
            vectors = self.pooling.finish(self.layers, pooled)
        # A product would let through the NaN gradient that a model gets from the norm of a row of zeros.
        return jnp.where(mask[:, :1], vectors, 0)

    @property
    def layers(self) -> Bert:
        bert = self.bert or self.lora_base
        assert bert is not None
        return bert


class WithTextEncoder(Model):
    """Any model that reads text vectors, behind the encoder that makes them."""

    def __init__(self, model: Model, text_encoder: TrainableBert) -> None:
        self.wrapped_model, self.text_encoder = model, text_encoder

    def __call__(self, batch: Batch, keys: PRNGKeyArray | None = None) -> Logits:
        return self.wrapped_model(self.with_vectors(batch), keys)

    def start(self, capacity: int) -> Any:
        return self.wrapped_model.start(capacity)

    def step(self, state: Any, batch: Batch, second: Int[Array, ""]) -> tuple[Any, Logits]:
        # A second seldom has more than one line, which should not wait for a long window of padding.
        return self.wrapped_model.step(state, self.with_vectors(batch, window=0), second)

    def with_vectors(self, batch: Batch, window: int | None = None) -> Batch:
        """Returns the batch with text vectors in place of its tokens."""
        assert batch.tokens is not None and batch.token_mask is not None
        if window is None:  # Attention within a window this long is a small part of a layer's work.
            window = min(max(self.text_encoder.width, _SHORTEST_WINDOW), _LONGEST_WINDOW)
        *rows, length = batch.tokens.shape
        text = self.text_encoder(
            batch.tokens.reshape(-1, length), batch.token_mask.reshape(-1, length), window
        )
        return batch._replace(text=text.reshape(*rows, -1), tokens=None, token_mask=None)


def pretrained_weights(config: Config, encoder: TunableEncoder) -> dict[str, np.ndarray]:
    """Reads the pretrained weights, under the names that they have in the model."""
    part = LORA_BASE if config.text_training == "lora" else f"{ENCODER}/bert"
    state = nnx.to_flat_state(nnx.state(encoder.read_weights()))
    return {"/".join((part, *map(str, path))): weight.get_value() for path, weight in state}


def is_lora_base(name: str) -> bool:
    """Tells whether a name from a model, a checkpoint or an export is that of LoRA's pretrained weights."""
    return f"{LORA_BASE}/" in name.replace(".", "/")
