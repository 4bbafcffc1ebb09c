"""Fills the Flax BERT from a Hugging Face model's config and safetensors."""

import dataclasses
from contextlib import ExitStack
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from safetensors import SafetensorError, safe_open

from mindcraft_jax.text.bert import ACTIVATIONS, Bert, BertConfig
from mindcraft_jax.text.model_files import ModelFiles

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


def read_config(files: ModelFiles) -> BertConfig:
    given = files.config
    # The earliest BERT configs state no type.
    model_type = given.get("model_type", "bert")
    if model_type != "bert":
        raise files.error(f"it is a {model_type!r} model, not a BERT.")
    if given.get("is_decoder") or given.get("position_embedding_type", "absolute") != "absolute":
        raise files.error("only a BERT encoder with absolute positions is supported.")
    names = {field.name for field in dataclasses.fields(BertConfig)}
    config = BertConfig(**{name: value for name, value in given.items() if name in names})
    if config.hidden_act not in ACTIVATIONS:
        raise files.error(f"its activation {config.hidden_act!r} is not one of {', '.join(ACTIVATIONS)}.")
    return config


def load_bert(files: ModelFiles, config: BertConfig) -> Bert:
    graph, shapes = nnx.split(nnx.eval_shape(lambda: Bert(config, nnx.Rngs(0))))
    try:
        with ExitStack() as stack:
            opened = [stack.enter_context(safe_open(path, "np")) for path in files.weight_files()]
            weights = _Weights(files, opened)
            state = jax.tree.map_with_path(weights.parameter, nnx.to_pure_dict(shapes))
    except SafetensorError as error:
        raise files.error(f"its weights are damaged, or are Git LFS pointers ({error}).") from error
    return nnx.merge(graph, state)


class _Weights:
    def __init__(self, files: ModelFiles, opened: list[Any]) -> None:
        self._files = files
        self._places = {_plain_name(key): (file, key) for file in opened for key in file.keys()}  # noqa: SIM118
        if "pooler.dense.weight" not in self._places:
            raise files.error("it was saved without its pooler, whose output is the text's vector.")

    def parameter(self, path: tuple[Any, ...], wanted: jax.ShapeDtypeStruct) -> jax.Array:
        *stacked, module, kind = (step.key for step in path)
        name = f"{_MODULES[module]}.{'bias' if kind == 'bias' else 'weight'}"
        if not stacked:
            return jnp.asarray(self._read(name, kind, wanted.shape))
        layers = range(wanted.shape[0])
        return jnp.asarray(
            np.stack([self._read(f"encoder.layer.{at}.{name}", kind, wanted.shape[1:]) for at in layers])
        )

    def _read(self, name: str, kind: str, shape: tuple[int, ...]) -> np.ndarray:
        if name not in self._places:
            raise self._files.error(f"its weights lack {name}.")
        file, key = self._places[name]
        tensor = file.get_tensor(key).astype(np.float32, copy=False)
        tensor = tensor.T if kind == "kernel" else tensor
        if tensor.shape != shape:
            raise self._files.error(f"the shape of {key} does not match config.json.")
        return tensor


def _plain_name(key: str) -> str:
    """Models with a head prefix `bert.`, and older ones call a layer norm's weights gamma and beta."""
    return key.removeprefix("bert.").replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias")
