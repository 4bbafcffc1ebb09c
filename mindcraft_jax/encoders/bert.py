"""BERT (Devlin et al., 2019) in Flax: its layers, its Hugging Face weights, and its pooled output."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float, Float32, Int
from safetensors import SafetensorError, safe_open
from tqdm import tqdm

from mindcraft_jax.encoders.model_files import ModelFiles
from mindcraft_jax.encoders.text_encoder import TextEncoder

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "gelu": partial(jax.nn.gelu, approximate=False),
    "gelu_new": jax.nn.gelu,
    "gelu_pytorch_tanh": jax.nn.gelu,
    "relu": jax.nn.relu,
}

_ADVICE = "With text_pooling=own, its own library runs it."

_Hidden = Float[Array, "text token width"]
_Visible = Bool[Array, "text query key"]


@dataclass(frozen=True)
class BertConfig:
    """BERT's sizes, with the names and defaults of transformers' config.json."""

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

    def __call__(self, hidden: _Hidden, visible: _Visible, adapters: Mapping[str, nnx.LoRA]) -> _Hidden:
        def project(name: str) -> Array:
            projected = getattr(self, name)(hidden)
            if name in adapters:
                projected += adapters[name](hidden)
            return projected.reshape(*hidden.shape[:2], self.config.num_attention_heads, -1)

        query, key, value = map(project, ("query", "key", "value"))
        attended = jax.nn.dot_product_attention(query, key, value, mask=visible[:, None])
        hidden = self.attention_norm(hidden + self.attention_output(attended.reshape(hidden.shape)))
        activation = ACTIVATIONS[self.config.hidden_act]
        return self.output_norm(hidden + self.output(activation(self.intermediate(hidden))))


class Bert(nnx.Module):
    """BERT with its layers' weights stacked and scanned over, so that one layer is compiled and not 24."""

    def __init__(self, config: BertConfig, rngs: nnx.Rngs, *, pooler: bool = True) -> None:
        width = config.hidden_size
        self.words = nnx.Embed(config.vocab_size, width, rngs=rngs)
        self.positions = nnx.Embed(config.max_position_embeddings, width, rngs=rngs)
        self.token_types = nnx.Embed(config.type_vocab_size, width, rngs=rngs)
        self.embedding_norm = _layer_norm(config, rngs)
        keys = jax.random.split(rngs.params(), config.num_hidden_layers)
        self.layers = nnx.vmap(lambda key: BertLayer(config, nnx.Rngs(key)))(keys)
        self.pooler = nnx.Linear(width, width, rngs=rngs) if pooler else None

    def __call__(
        self, tokens: Int[Array, "text token"], mask: Bool[Array, "text token"]
    ) -> Float[Array, "text width"]:
        """Returns the pooled output. Tokens have type 1, as in the authors' code, if the model has two."""
        return self.pool(self._run(tokens, jnp.arange(tokens.shape[1]), mask[:, None], 1, {})[:, 0])

    def packed(
        self,
        tokens: Int[Array, " token"],
        positions: Int[Array, " token"],
        texts: Int[Array, " token"],
        token_type: int,
        adapters: nnx.Dict | None = None,
    ) -> Float[Array, "token width"]:
        """Returns each token's vector, for several texts laid end to end. No text attends to another.

        Args:
            tokens: The token ids.
            positions: Each token's place in its own text.
            texts: The number of each token's text.
            token_type: The type of all tokens.
            adapters: LoRA layers, stacked as the layers are, by the name of the projection that each adds to.
        """
        visible = texts[:, None] == texts
        return self._run(tokens[None], positions, visible[None], token_type, adapters or {})[0]

    def pool(self, first_tokens: Float[Array, "text width"]) -> Float[Array, "text width"]:
        assert self.pooler is not None
        return jnp.tanh(self.pooler(first_tokens))

    def _run(
        self, tokens: Array, positions: Array, visible: _Visible, token_type: int, adapters: Any
    ) -> _Hidden:
        def run_layer(hidden: _Hidden, own: tuple[BertLayer, Any]) -> tuple[_Hidden, None]:
            layer, adapters = own
            return layer(hidden, visible, adapters), None

        token_type = min(token_type, self.token_types.num_embeddings - 1)
        embedded = self.words(tokens) + self.token_types(jnp.array(token_type))
        hidden = self.embedding_norm(embedded + self.positions(positions))
        return jax.lax.scan(run_layer, hidden, (self.layers, adapters))[0]


_MODULES = {
    "words": "embeddings.word_embeddings",
    "positions": "embeddings.position_embeddings",
    "token_types": "embeddings.token_type_embeddings",
    "embedding_norm": "embeddings.LayerNorm",
    "pooler": "pooler.dense",
    "query": "attention.self.query",
    "key": "attention.self.key",
    "value": "attention.self.value",
    "attention_output": "attention.output.dense",
    "attention_norm": "attention.output.LayerNorm",
    "intermediate": "intermediate.dense",
    "output": "output.dense",
    "output_norm": "output.LayerNorm",
}


def read_config(files: ModelFiles, advice: str = _ADVICE) -> BertConfig:
    """Reads a model's config.json, and refuses a model that this BERT cannot run."""
    given = files.config
    if files.model_type != "bert":
        raise files.error(f"it is a {files.model_type!r} model, not a BERT. {advice}")
    if given.get("is_decoder") or given.get("position_embedding_type", "absolute") != "absolute":
        raise files.error(f"only a BERT encoder with absolute positions runs in Flax. {advice}")
    names = {field.name for field in dataclasses.fields(BertConfig)}
    config = BertConfig(**{name: value for name, value in given.items() if name in names})
    if config.hidden_act not in ACTIVATIONS:
        raise files.error(f"its activation {config.hidden_act!r} is not one of {', '.join(ACTIVATIONS)}.")
    return config


def load_tokenizer(files: ModelFiles, config: BertConfig) -> Any:
    tokenizer = files.tokenizer()
    if len(tokenizer) > config.vocab_size:
        raise files.error("its tokenizer has more words than its weights.")
    return tokenizer


def tokenise(tokenizer: Any, text: str, most: int) -> list[int]:
    """Returns a text's token ids. A text of more than `most` tokens is truncated."""
    # Half an emoji, which JSON can hold, is not valid Unicode. BERT drops such characters anyway.
    valid = text.encode(errors="ignore").decode()
    return tokenizer(valid, truncation=True, max_length=most)["input_ids"]


def load_bert(files: ModelFiles, config: BertConfig, *, pooler: bool = True) -> Bert:
    """Reads a model's weights, as NumPy arrays."""
    graph, shapes = nnx.split(nnx.eval_shape(lambda: Bert(config, nnx.Rngs(0), pooler=pooler)))
    try:
        with ExitStack() as stack:
            opened = [stack.enter_context(safe_open(path, "np")) for path in files.weight_files()]
            weights = _WeightReader(files, opened, pooler)
            state = jax.tree.map_with_path(weights.parameter, nnx.to_pure_dict(shapes))
    except SafetensorError as error:
        raise files.error(f"its weights are damaged, or are Git LFS pointers ({error}).") from error
    return nnx.merge(graph, state)


class _WeightReader:
    def __init__(self, files: ModelFiles, opened: list[Any], pooler: bool) -> None:
        self._files = files
        self._locations = {_normalise_weight_name(key): (file, key) for file in opened for key in file.keys()}  # noqa: SIM118
        if pooler and "pooler.dense.weight" not in self._locations:
            raise files.error(
                f"it was saved without its pooler, whose output is the text's vector. {_ADVICE}"
            )

    def parameter(self, path: tuple[Any, ...], wanted: jax.ShapeDtypeStruct) -> np.ndarray:
        *stacked, module, kind = (step.key for step in path)
        name = f"{_MODULES[module]}.{'bias' if kind == 'bias' else 'weight'}"
        if not stacked:
            return self._read(name, kind, wanted.shape)
        layers = range(wanted.shape[0])
        return np.stack([self._read(f"encoder.layer.{at}.{name}", kind, wanted.shape[1:]) for at in layers])

    def _read(self, name: str, kind: str, shape: tuple[int, ...]) -> np.ndarray:
        if name not in self._locations:
            raise self._files.error(f"its weights lack {name}.")
        file, key = self._locations[name]
        tensor = file.get_tensor(key).astype(np.float32, copy=False)
        tensor = tensor.T if kind == "kernel" else tensor
        if tensor.shape != shape:
            raise self._files.error(f"the shape of {key} does not match config.json.")
        return tensor


def _normalise_weight_name(key: str) -> str:
    """Normalises a weight's name. Models with a head prefix `bert.`, and old ones say gamma and beta."""
    return key.removeprefix("bert.").replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias")


_SHORTEST_PADDING = 8
_TOKENS_PER_BATCH = 512


class BertEncoder(TextEncoder):
    """Encodes each text as BERT's pooled output. Text longer than the model's positions is truncated."""

    def __init__(self, name: str) -> None:
        files = ModelFiles(name)
        config = read_config(files)
        self.width = config.hidden_size
        self._max_tokens = config.max_position_embeddings
        self._model = jax.device_put(load_bert(files, config))
        self._tokenizer = load_tokenizer(files, config)

    def encode(self, texts: Sequence[str]) -> Float32[np.ndarray, "text width"]:
        tokens = [tokenise(self._tokenizer, text, self._max_tokens) for text in texts]
        by_length = defaultdict(list)
        for index, row in enumerate(tokens):
            by_length[self._padded_length(len(row))].append(index)
        vectors = np.empty((len(texts), self.width), np.float32)
        with tqdm(total=len(texts), desc="Encoding", unit="text", disable=None, delay=2, leave=False) as bar:
            for length, indices in by_length.items():
                # One shape a length, so a vector does not depend on its neighbours. A lone text, as in
                # a live game, should not wait for a whole batch of padding.
                rows = 1 if len(texts) == 1 else max(1, _TOKENS_PER_BATCH // length)
                for start in range(0, len(indices), rows):
                    batch = indices[start : start + rows]
                    vectors[batch] = self._run([tokens[index] for index in batch], (rows, length))
                    bar.update(len(batch))
        return vectors

    def _padded_length(self, length: int) -> int:
        return min(max(1 << (length - 1).bit_length(), _SHORTEST_PADDING), self._max_tokens)

    def _run(self, rows: list[list[int]], shape: tuple[int, int]) -> np.ndarray:
        tokens, mask = np.zeros(shape, np.int32), np.zeros(shape, bool)
        for at, row in enumerate(rows):
            tokens[at, : len(row)], mask[at, : len(row)] = row, True
        return np.asarray(_pooled(self._model, tokens, mask))[: len(rows)]


@jax.jit
def _pooled(model: Bert, tokens: jax.Array, mask: jax.Array) -> jax.Array:
    # GPUs and TPUs would otherwise round the products, and a cache would depend on where it was filled.
    with jax.default_matmul_precision("highest"):
        return model(tokens, mask)
