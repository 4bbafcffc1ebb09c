"""Reads each line's dialogue move and items, alone or for another model that takes moves as an input."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from mindcraft_jax.config.config import Config
from mindcraft_jax.config.parts import ReaderSettings
from mindcraft_jax.data.batch import Batch
from mindcraft_jax.encoders.labels import LabelledMoves
from mindcraft_jax.encoders.words import BUCKETS, ITEM_FACTS, LINE_FACTS, Words
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.move_phrases import PHRASED_MOVES
from mindcraft_jax.game.vocabulary import ITEMS, MOVES, RECIPE_MOVE, SLOTS
from mindcraft_jax.models.interfaces import Logits, Model
from mindcraft_jax.models.layers import arithmetic, linear
from mindcraft_jax.tasks.moves import MoveTask, join_parts

_WIDTH = 16
# Chat has many more labels than popups have answers. Scaling a path up makes weight decay hold it back
# less, so that one decay suits both the reader and a belief model around it.
_WORD_GAIN, _FACT_GAIN, _ITEM_GAIN = 10.0, 5.0, 2.5
_PHRASE_LOGITS = 3.5 * np.array(
    [[move == phrased for move in MOVES] for phrased in PHRASED_MOVES], np.float32
)
"""What a phrase says before any training, and so what weight decay pulls the reader back to."""
_MOVE = MoveTask()


class Reader(nnx.Module):
    """The move is linear in a line's words. Items are pointed at, with the same weights for all of them."""

    def __init__(self, config: Config, text_width: int, rngs: nnx.Rngs) -> None:
        self.text_width = 0 if config.text_encoder == "mentions" else text_width
        inputs = BUCKETS + LINE_FACTS + self.text_width
        self.move = nnx.Linear(inputs, len(MOVES), kernel_init=nnx.initializers.zeros, rngs=rngs)
        self.line = linear(LINE_FACTS + len(MOVES), _WIDTH + SLOTS, "float32", rngs)
        self.item = linear(ITEM_FACTS, _WIDTH + 2 * SLOTS, "float32", rngs)
        self.point = linear(_WIDTH, SLOTS, "float32", rngs)

    def __call__(self, batch: Batch) -> Float[Array, "view utterance 155"]:
        rows = batch.utterance_features[Words.name]
        words, facts, items = jnp.split(rows, [BUCKETS, BUCKETS + LINE_FACTS], -1)
        inputs = [_WORD_GAIN * words, _FACT_GAIN * facts]
        if self.text_width and batch.text is not None:
            length = jnp.linalg.norm(batch.text, axis=-1, keepdims=True).clip(1e-6)
            inputs.append(_WORD_GAIN * batch.text / length)
        moves = self.move(jnp.concatenate(inputs, -1)) + facts[..., : len(PHRASED_MOVES)] @ _PHRASE_LOGITS
        kind = jax.lax.stop_gradient(jax.nn.softmax(moves))
        line = _ITEM_GAIN * self.line(jnp.concatenate([facts, kind], -1))[..., None, :]
        items = _ITEM_GAIN * self.item(items.reshape(*items.shape[:-1], len(ITEMS), ITEM_FACTS))
        always, in_recipe, hidden = jnp.split(items, [SLOTS, 2 * SLOTS], -1)
        is_recipe = kind[..., MOVES.index(RECIPE_MOVE), None, None]
        hidden = jax.nn.relu(line[..., SLOTS:] + hidden)
        pointed = _ITEM_GAIN * (always + is_recipe * in_recipe + self.point(hidden))
        return join_parts(moves, jnp.concatenate([_ITEM_GAIN * line[..., :SLOTS], pointed], -2).mT)


class ReaderModel(Model):
    """`model=reader`. It needs no state, since the chat so far is in each line's facts."""

    Settings = ReaderSettings

    def __init__(self, config: Config, text_width: int, rngs: nnx.Rngs) -> None:
        if config.task != (_MOVE.name,):
            raise MindCraftError(
                "model=reader has only the task move. To read for another model, give it moves=predicted."
            )
        self.reader = Reader(config, text_width, rngs)

    def __call__(self, batch: Batch, keys: PRNGKeyArray | None = None) -> Logits:
        with arithmetic("float32"):
            return {_MOVE.name: self.reader(batch)}


class WithReader(Model):
    """`moves=predicted`: the model gets the reader's probabilities in place of labels.

    The reader learns beside it, from the training games' labels alone.
    """

    def __init__(self, config: Config, text_width: int, rngs: nnx.Rngs, make: Callable[..., Model]) -> None:
        others = tuple(task for task in config.task if task != _MOVE.name)
        self.model = make(replace(config, task=others, moves="labelled"), text_width, rngs)
        self.reader = Reader(config, text_width, rngs)

    def __call__(self, batch: Batch, keys: PRNGKeyArray | None = None) -> Logits:
        batch, moves = self._read(batch)
        return self.model(batch, keys) | moves

    def start(self, capacity: int) -> Any:
        return self.model.start(capacity)

    def step(self, state: Any, batch: Batch, second: Array) -> tuple[Any, Logits]:
        batch, moves = self._read(batch)
        state, logits = self.model.step(state, batch, second)
        return state, logits | moves

    def _read(self, batch: Batch) -> tuple[Batch, Logits]:
        features = {name: rows for name, rows in batch.utterance_features.items() if name != Words.name}
        with arithmetic("float32"):
            logits = self.reader(batch)
        read = jax.lax.stop_gradient(_MOVE.probabilities(logits)) * batch.utterance_mask[..., None]
        features[LabelledMoves.name] = jnp.concatenate([batch.speaker[..., ::-1], read], -1)
        return batch._replace(utterance_features=features), {_MOVE.name: logits}
