"""A pretrained BERT that can be fine-tuned: its tokenizer, its pooling and the weights that it starts from.

Before training, it gives the same vectors as the frozen encoder. It never uses the frozen encoder's cache.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from mindcraft_jax.encoders import encoders
from mindcraft_jax.encoders.bert import Bert, load_bert, load_tokenizer, read_config, tokenise
from mindcraft_jax.encoders.cache import SAMPLE
from mindcraft_jax.encoders.model_files import SENTENCE_MODULES, ModelFiles, cached_revision
from mindcraft_jax.encoders.tokens import TextTokens
from mindcraft_jax.game.views import normalise_text

_MODES = ("cls", "mean", "mean_sqrt_len_tokens", "max")
_OLD_MODE_FLAGS = {"cls_token": "cls", "mean_tokens": "mean", "max_tokens": "max"}
_MODULES = ["Transformer", "Pooling", "Normalize"]
_TRANSFORMER_SETTINGS, _SENTENCE_SETTINGS = "sentence_bert_config.json", "config_sentence_transformers.json"


@dataclass(frozen=True)
class Pooling:
    """How the vectors of a line's tokens become the line's vector.

    Attributes:
        mode: One of sentence-transformers' pooling modes.
        pooler: Whether BERT's pooler follows.
        unit_length: Whether the vector is then normalised.
    """

    mode: str
    pooler: bool = False
    unit_length: bool = False

    @property
    def token_type(self) -> int:
        """The authors' code gives tokens the type 1, and sentence-transformers gives them 0."""
        return int(self.pooler)

    def reduce(
        self,
        hidden: Float[Array, "token width"],
        positions: Int[Array, " token"],
        lines: Int[Array, " token"],
        count: int,
    ) -> Float[Array, "count width"]:
        """Pools the tokens of each of `count` lines. Padding has the line `count`, and is left out."""
        lengths = jax.ops.segment_sum(jnp.ones(len(lines)), lines, count)[:, None]
        if self.mode == "max":
            return jnp.where(lengths > 0, jax.ops.segment_max(hidden, lines, count), 0)
        if self.mode == "cls":
            return jax.ops.segment_sum(hidden, jnp.where(positions == 0, lines, count), count)
        divisor = lengths if self.mode == "mean" else jnp.sqrt(lengths)
        return jax.ops.segment_sum(hidden, lines, count) / jnp.maximum(divisor, 1)

    def finish(self, bert: Bert, pooled: Float[Array, "line width"]) -> Float[Array, "line width"]:
        if self.pooler:
            return bert.pool(pooled)
        if self.unit_length:
            return pooled * jax.lax.rsqrt(jnp.maximum(jnp.square(pooled).sum(-1, keepdims=True), 1e-24))
        return pooled


class TunableEncoder:
    """Reads a model's settings, and refuses one that cannot be trained. The rest is loaded on demand.

    It stands in for the cache of text vectors, and serves tokens instead.
    """

    def __init__(self, name: str, pooling: str) -> None:
        self._name, self._files = name, ModelFiles(name)
        self._settled = encoders.settled_pooling(name, pooling)
        self._settings: Mapping[str, Any] = {}
        if self._settled == encoders.POOLER:
            self.pooling = Pooling("cls", pooler=True)
        elif self._files.has(SENTENCE_MODULES):
            self.pooling, self._settings = _read_sentence_modules(self._files)
        else:
            self.pooling = Pooling("mean")
        self.config = read_config(self._files, encoders.WHAT_CAN_BE_TRAINED)

    @property
    def identity(self) -> str:
        """The hash of the encoder's files, or its Hub revision."""
        if Path(self._name).expanduser().is_dir():
            return encoders.cache_key(self._name, self._settled)
        return cached_revision(self._name) or ""

    def read_weights(self) -> Bert:
        """Reads the pretrained weights, as NumPy arrays."""
        return load_bert(self._files, self.config, pooler=self.pooling.pooler)

    def load_model(self) -> None:
        """Loads the tokenizer now, so that the first line of a live game does not wait for it."""
        self._tokenise("")

    def vectors(self, texts: Iterable[str]) -> TextTokens:
        """Returns the tokens of `texts`, which are given as they were typed."""
        return TextTokens.fitting(self.config.hidden_size, {text: self._tokenise(text) for text in texts})

    def sample(self, *, load: bool = True) -> np.ndarray:
        """Returns the pretrained model's vectors of SAMPLE. No cache has them, so it is always loaded."""
        return self._sample

    @cached_property
    def _sample(self) -> np.ndarray:
        rows = list(map(self._tokenise, SAMPLE))
        lines = np.repeat(np.arange(len(rows)), list(map(len, rows)))
        tokens, positions = np.concatenate(rows), np.concatenate([np.arange(len(row)) for row in rows])

        @jax.jit
        def encode(bert: Bert, tokens: Array, positions: Array, lines: Array) -> Array:
            with jax.default_matmul_precision("highest"):
                hidden = bert.packed(tokens, positions, lines, self.pooling.token_type)
                return self.pooling.finish(bert, self.pooling.reduce(hidden, positions, lines, len(rows)))

        return np.asarray(encode(self.read_weights(), tokens, positions, lines))

    @cached_property
    def _tokenizer(self) -> Any:
        return load_tokenizer(self._files, self.config)

    def _tokenise(self, text: str) -> list[int]:
        """Prepares and cuts a line as the frozen encoder with this pooling does."""
        most = self.config.max_position_embeddings
        if self._settled == encoders.POOLER:
            return tokenise(self._tokenizer, normalise_text(text), most)
        most = min(most, self._settings.get("max_seq_length") or self._tokenizer.model_max_length)
        return tokenise(self._tokenizer, text.lower() if self._settings.get("do_lower_case") else text, most)


def _read_sentence_modules(files: ModelFiles) -> tuple[Pooling, Mapping[str, Any]]:
    """Returns a sentence encoder's pooling, and the settings of its Transformer module."""

    def refusal(cause: str) -> Exception:
        return files.error(f"{cause}. {encoders.WHAT_CAN_BE_TRAINED}")

    modules = files.sentence_modules()
    kinds = [kind for kind, _ in modules]
    if kinds not in (_MODULES, _MODULES[:2]):
        raise refusal(f"its modules are {', '.join(kinds)}")
    if folder := modules[0][1]:
        raise refusal(f"its Transformer is in {folder}, until sentence-transformers saves it again")
    pooling, transformer, sentence = files.settings(
        f"{modules[1][1]}/config.json", _TRANSFORMER_SETTINGS, optional=[_SENTENCE_SETTINGS]
    )
    if sentence.get("prompts", {}).get(sentence.get("default_prompt_name")) or sentence.get("truncate_dim"):
        raise refusal("it puts a prompt before each line, or shortens its vectors")
    flags = [key.removeprefix("pooling_mode_") for key, on in pooling.items() if on and "_mode_" in key]
    given = pooling.get("pooling_mode") or [_OLD_MODE_FLAGS.get(flag, flag) for flag in flags] or "mean"
    mode = given if isinstance(given, str) else " and ".join(given)
    if mode not in _MODES:
        raise refusal(f"it pools by {mode}")
    return Pooling(mode, unit_length=kinds == _MODULES), transformer
