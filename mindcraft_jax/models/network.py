"""Any model as two pure functions over named arrays. Training and evaluation see no more of it."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, PRNGKeyArray

from mindcraft_jax.config.config import Config
from mindcraft_jax.config.parts import find_part
from mindcraft_jax.data.batch import Batch
from mindcraft_jax.encoders.tunable import TunableEncoder
from mindcraft_jax.kernel_options import building_for, kernel_options
from mindcraft_jax.models import layers
from mindcraft_jax.models.interfaces import Logits, Model, check_logits
from mindcraft_jax.models.reader import WithReader
from mindcraft_jax.models.text_training import WRAPPED, TrainableBert, WithTextEncoder, pretrained_weights


class Weights(NamedTuple):
    """Arrays by path, such as `heads/task/output/bias`: those that are trained, and the others."""

    params: dict[str, Array]
    stats: dict[str, Array]


class Network:
    def __init__(self, config: Config, text_width: int, platform: str | None = None) -> None:
        self.config, self.text_width, self.kernel_options = config, text_width, kernel_options(platform)
        self._platform = platform
        self._text = TunableEncoder(config.text_encoder, config.text_pooling) if config.trains_text else None
        self.shapes, self._graph, self._streams, self._layout = _abstract_model(self._make)

    def _make(self, rngs: nnx.Rngs) -> Model:
        make = find_part("model", self.config.model, Model)
        if self.config.moves == "predicted":
            make = partial(WithReader, make=make)
        with building_for(self._platform):
            model = make(self.config, self.text_width, rngs)
        return WithTextEncoder(model, TrainableBert(self.config, self._text, rngs)) if self._text else model

    def initialise(self, key: PRNGKeyArray) -> Weights:
        """Draws new weights. A text encoder's own are zeros, until `with_pretrained` reads them."""
        return _named_arrays(self._make(nnx.Rngs(key)))

    def with_pretrained(self, weights: Weights) -> Weights:
        """Puts in the pretrained weights of the text encoder, if the model has one."""
        read = pretrained_weights(self.config, self._text) if self._text else {}
        return Weights._make(
            {name: read.get(name, array) for name, array in part.items()} for part in weights
        )

    def to_restore(self) -> Weights:
        """Returns the shapes of the weights that are stored, and the values of LoRA's base, which is not."""
        return self.with_pretrained(self.shapes) if self.config.text_training == "lora" else self.shapes

    def model(self, weights: Weights, key: PRNGKeyArray | None = None) -> Model:
        """Builds the model with these weights, in training mode if there is a key.

        Its random streams are never stored, but start from that key.
        """
        arrays = weights.params | weights.stats
        state = jax.tree.map_with_path(lambda path, _: arrays[_name(path)], self._layout)
        model = _with_constants_bare(nnx.merge(self._graph, _seeded_streams(self._streams, key), state))
        if key is None:
            model.eval()
        else:  # a layer that was made deterministic, or with frozen statistics, stays so
            for _, layer in nnx.iter_modules(model):
                if getattr(layer, "deterministic", False) is None:
                    layer.deterministic = False  # type: ignore[attr-defined]
        return model

    def apply(self, weights: Weights, batch: Batch, keys: PRNGKeyArray | None = None) -> tuple[Logits, dict]:
        """Returns the logits and the new running statistics. With `keys`, this is a training pass."""
        with self.arithmetic():
            model = self.model(weights, None if keys is None else keys[0])
            logits = model(batch, keys)
        check_logits(self.config, batch, logits)
        return logits, self.weights_of(model).stats

    def arithmetic(self) -> AbstractContextManager:
        return layers.arithmetic(self.config.precision)

    def weights_of(self, model: Model) -> Weights:
        return _named_arrays(model)


def _abstract_model(make: Callable[[nnx.Rngs], Model]) -> tuple[Weights, nnx.GraphDef, nnx.State, nnx.State]:
    """Returns the shapes of a model's weights, its graph, its random streams and its other state.

    It makes no array.
    """

    def split_model() -> tuple:
        model = make(nnx.Rngs(0))
        return _named_arrays(model), *nnx.split(_with_constants_boxed(model), nnx.RngState, ...)

    return jax.eval_shape(split_model)


def _named_arrays(model: Model) -> Weights:
    def named(state: Mapping) -> dict[str, Array]:
        return {_name(path): leaf for path, leaf in jax.tree.leaves_with_path(state)}

    params, _, stats = nnx.state(_with_constants_boxed(model), nnx.Param, nnx.RngState, ...)
    _with_constants_bare(model)
    return Weights(named(params), named(stats))


def _name(path: jax.tree_util.KeyPath) -> str:
    """Names a weight by its path, without the `value` that ends the path of a variable."""
    in_variable = isinstance(path[-1], jax.tree_util.GetAttrKey)
    name = jax.tree_util.keystr(path[:-1] if in_variable else path, simple=True, separator="/")
    return name.removeprefix(WRAPPED)


class _Constant(nnx.Variable):
    """Holds a bare array, which NNX would take for a part of the graph while it is traced."""


def _with_constants_boxed(model: Model) -> Model:
    return _with_attributes_changed(model, jax.Array, _Constant)


def _with_constants_bare(model: Model) -> Model:
    return _with_attributes_changed(model, _Constant, _Constant.get_value)


def _with_attributes_changed(model: Model, kind: type, change: Callable) -> Model:
    for _, module in list(nnx.iter_modules(model)):
        for name, value in list(vars(module).items()):
            if isinstance(value, kind):
                setattr(module, name, nnx.data(change(value)))
    return model


def _seeded_streams(streams: nnx.State, key: PRNGKeyArray | None) -> nnx.State:
    leaves, structure = jax.tree.flatten(streams)

    def start(number: int, leaf: jax.ShapeDtypeStruct) -> Array:
        if not jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key):
            return jnp.zeros(leaf.shape, leaf.dtype)  # how often the stream has been drawn from
        # Counted down, to stay clear of what the model itself derives from its keys.
        own = jax.random.fold_in(jax.random.key(0) if key is None else key, 2**31 - 1 - number)
        return jax.random.split(own, leaf.shape)

    return jax.tree.unflatten(structure, [start(*numbered) for numbered in enumerate(leaves)])
