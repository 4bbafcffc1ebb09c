"""Converts a state dict of the authors' PyTorch model into the standard model's weights."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import jax
import numpy as np

from mindcraft_jax.config.config import Config
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.one_hots import QUESTION_WIDTH
from mindcraft_jax.game.types import FRAME_SHAPE
from mindcraft_jax.game.vocabulary import KINDS
from mindcraft_jax.models.network import Network, Weights
from mindcraft_jax.models.paper import FRAME_WIDTH, PlanEncoder
from mindcraft_jax.tasks.beliefs import TASKS

StateDict = Mapping[str, np.ndarray]
_Read = Callable[[str], np.ndarray]

_HEADS, _BLOCKS = 8, 3
_SUBJECT_DIGITS = {"agree": 0, "own": 1, "partner": 2}
_NORMS = {"before_pool": 1, "after_pool": 4}
_NORM_PARTS = {"scale": "weight", "bias": "bias", "mean": "running_mean", "variance": "running_var"}
_RNN_PARTS = {
    "inputs/kernel": "weight_ih",
    "inputs/bias": "bias_ih",
    "kernel": "weight_hh",
    "bias": "bias_hh",
}
_RNN, _LINEAR, _ATTENTION = (f"dialogue_listener_{part}" for part in ("rnn", "lin1", "attn"))


def head_name(task: str) -> str:
    """Returns the authors' name of a task's head, from `q01` to `q23`."""
    return f"q{_SUBJECT_DIGITS[TASKS[task].subject]}{KINDS.index(TASKS[task].kind) + 1}"


def architecture(state: StateDict) -> tuple[str, int, int]:
    """Reads the core's name, its width and the text vectors' width from the shapes of the weights."""
    read = _reader(state)
    if f"{_RNN}.weight_hh_l0" in state:
        inputs, recurrent = read(f"{_RNN}.weight_ih_l0"), read(f"{_RNN}.weight_hh_l0")
        core, width = "gru" if len(recurrent) == 3 * recurrent.shape[-1] else "lstm", recurrent.shape[-1]
    else:
        inputs, core, width = (
            read(f"{_LINEAR}.weight"),
            "transformer",
            read(f"{_ATTENTION}.in_proj_weight").shape[-1],
        )
    return core, width, inputs.shape[-1] - 2 - QUESTION_WIDTH - FRAME_WIDTH


def convert(state: StateDict, network: Network) -> Weights:
    config, read = network.config, _reader(state)
    try:
        arrays = _cnn(read) | _plans(read) | _core(read, config.core) | _heads(read, config)
    except (ValueError, IndexError) as error:
        if isinstance(error, MindCraftError):
            raise
        raise MindCraftError(
            f"a weight does not have the shape that the authors' model gives it ({error})"
        ) from error
    if "blank" in network.shapes.params:
        seeing = Network(replace(config, blank_cnn=True, task=config.task[:1]), network.text_width)
        arrays["blank"] = _encode_black_frame(seeing, _select(arrays, seeing.shapes))
    return _select(arrays, network.shapes)


def _reader(state: StateDict) -> _Read:
    def read(key: str) -> np.ndarray:
        if key not in state:
            raise MindCraftError(
                f"there is no weight {key!r}, so this is not a state dict of the authors' model"
            )
        array = np.atleast_1d(np.asarray(state[key], np.float32))
        if not np.isfinite(array).all():
            raise MindCraftError(f"the weight {key!r} is not finite")
        return array

    return read


def _select(arrays: StateDict, shapes: Weights) -> Weights:
    for name, wanted in (shapes.params | shapes.stats).items():
        if arrays[name].shape != wanted.shape:
            raise MindCraftError(
                f"the weight for {name} has the shape {arrays[name].shape}, not {wanted.shape}"
            )
    return Weights._make({name: np.ascontiguousarray(arrays[name]) for name in part} for part in shapes)


def _encode_black_frame(network: Network, weights: Weights) -> np.ndarray:
    @jax.jit
    def encode(weights: Weights, frames: jax.Array, mask: jax.Array) -> jax.Array:
        with network.arithmetic():
            return vars(network.model(weights))["frame_encoder"](frames, mask)[0, 0]

    return np.asarray(encode(weights, np.zeros((1, 1, *FRAME_SHAPE), np.uint8), np.ones((1, 1), bool)))


def _cnn(read: _Read) -> dict[str, np.ndarray]:
    arrays = {
        "output/kernel": read("conv.3.weight").reshape(FRAME_WIDTH, -1).T,
        "output/bias": read("conv.3.bias"),
    }
    for at in range(_BLOCKS):
        kernel = read(f"conv.{at}.0.weight").transpose(2, 3, 1, 0)
        # The authors' frames are BGR and ours RGB.
        arrays[f"blocks/{at}/conv/kernel"] = kernel[:, :, ::-1] if at == 0 else kernel
        arrays[f"blocks/{at}/conv/bias"] = read(f"conv.{at}.0.bias")
        for norm, layer in _NORMS.items():
            for ours, theirs in _NORM_PARTS.items():
                arrays[f"blocks/{at}/{norm}/{ours}"] = read(f"conv.{at}.{layer}.{theirs}")
    return {f"frame_encoder/{name}": array for name, array in arrays.items()}


def _plans(read: _Read) -> dict[str, np.ndarray]:
    plans = range(PlanEncoder.plans)
    return {
        f"plan_encoder/grus/{ours}": np.stack([read(f"plan_embedder{at}.{theirs}_l0").T for at in plans])
        for ours, theirs in _RNN_PARTS.items()
    }


def _core(read: _Read, core: str) -> dict[str, np.ndarray]:
    if core == "transformer":
        query, key, value = np.split(read(f"{_ATTENTION}.in_proj_weight"), 3)
        query_bias, _, value_bias = np.split(read(f"{_ATTENTION}.in_proj_bias"), 3)
        inputs, input_bias = read(f"{_LINEAR}.weight").T, read(f"{_LINEAR}.bias")
        arrays = {
            "query/kernel": query.T,
            "key": key.reshape(_HEADS, -1, len(key)),
            "value": value.reshape(_HEADS, -1, len(value)).transpose(0, 2, 1),
            "output/kernel": read(f"{_ATTENTION}.out_proj.weight").T,
            "query/bias": query_bias,
            "value_bias": value_bias,
            "output/bias": read(f"{_ATTENTION}.out_proj.bias"),
        }
    else:
        arrays = {ours: read(f"{_RNN}.{theirs}_l0").T for ours, theirs in _RNN_PARTS.items()}
        inputs, input_bias = arrays.pop("inputs/kernel"), arrays.pop("inputs/bias")
    parts = np.split(inputs, [-FRAME_WIDTH - QUESTION_WIDTH, -FRAME_WIDTH])
    names = ("dialogue/kernel", "question/kernel", "frame/kernel", "frame/bias")
    projection = "core/inputs" if core == "transformer" else "core/layers/0/inputs"
    return {f"core/layers/0/{name}": array for name, array in arrays.items()} | {
        f"{projection}/{name}": array for name, array in zip(names, [*parts, input_bias], strict=True)
    }


def _heads(read: _Read, config: Config) -> dict[str, np.ndarray]:
    return {
        f"heads/{task}/{layer}/{ours}": read(f"{head_name(task)}.{index}.{theirs}").T
        for task in config.task
        for layer, index in (("hidden", 0), ("output", 4))
        for ours, theirs in (("kernel", "weight"), ("bias", "bias"))
    }
