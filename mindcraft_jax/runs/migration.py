"""Brings what earlier releases stored up to today's formats, as it is read. No file is changed.

Format 2 of runs, checkpoints and exports renamed the weights of the paper's model. Format 2 of runs and
scores records the version of the code.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from mindcraft_jax.config.config import Config
from mindcraft_jax.data.dataset import Dataset
from mindcraft_jax.encoders.encoders import POOLER, was_taken_for_plain_bert
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.runs.code import UNRECORDED
from mindcraft_jax.tasks.statistics import FEWEST_GAMES

_ATTENTION = {"query": "query/kernel", "query_bias": "query/bias", "output": "output/kernel"}
_ATTENTION |= {"output_bias": "output/bias", "key": "key", "value": "value", "value_bias": "value_bias"}
_PROJECTION = {part: f"{part}/kernel" for part in ("dialogue", "question", "frame")} | {"bias": "frame/bias"}
_GRU = {"input_kernel": "inputs/kernel", "input_bias": "inputs/bias", "kernel": "kernel", "bias": "bias"}
# A convolution's kernel began with its output channels, and now ends with them.
_TO_HWIO, _TO_OHWI = (1, 2, 3, 0), (3, 0, 1, 2)


def upgrade_record(stored: dict[str, Any]) -> dict[str, Any]:
    """Upgrades the content of a `run.json`, or the header of an export."""
    if stored["format_version"] > 1:
        return stored
    config = Config.from_stored(stored["config"])
    if "pins" not in stored and was_taken_for_plain_bert(config.text_encoder, config.text_pooling):
        config = replace(config, text_pooling=POOLER)
    frozen = tuple(new for part in config.frozen for new in _renamed_parts(config, part))
    # The pin of training held a seed's random draws, which have changed.
    pins = {key: pin for key, pin in stored.get("pins", {}).items() if key != "training"}
    code = asdict(replace(UNRECORDED, commits=stored.get("commits", {})))
    new = {"config": asdict(replace(config, frozen=frozen)), "pins": pins, "code": code, "accepted": []}
    return {"ancestors": [], "lineage": []} | stored | new


def upgrade_scores(stored: dict[str, Any]) -> dict[str, Any]:
    """Upgrades the content of a `scores.json`. Earlier releases gave intervals from as few as two games."""
    if stored["format_version"] > 1:
        return stored
    scores = {
        name: _without_intervals(task) if task["games"] < FEWEST_GAMES else task
        for name, task in stored["scores"].items()
    }
    source = stored.get("source") and stored["source"] | {"code": asdict(UNRECORDED)}
    return {"warnings": ()} | stored | {"scores": scores, "source": source}


def _without_intervals(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {key: None if key == "game_interval" else _without_intervals(one) for key, one in value.items()}


def first_release_warnings(split: str, chose_checkpoint: bool) -> list[str]:
    """Returns the warnings that the first release did not store with the scores of runs."""
    warnings = ["These scores are from a release that did not record which weights it scored."]
    if split == "validation" and chose_checkpoint:
        warnings.append("The validation games chose the checkpoint, so scores on them are optimistic.")
    if split == "train":
        warnings.append("These are the training games, so the scores say nothing about new ones.")
    return warnings


def current_digests(data_dir: str, fingerprint: str, opened: Dataset | None) -> Mapping[str, str]:
    """Returns the digests of a run's games from its dataset, or nothing if that is gone.

    Earlier releases stored no digests, or ones that missed some copies of a game.
    """
    if opened and opened.fingerprint == fingerprint:
        return opened.content_digests
    with suppress(MindCraftError):
        if (stored := Dataset(data_dir)).fingerprint == fingerprint:
            return stored.content_digests
    return {}


def upgrade_arrays(config: Config, arrays: Mapping[str, np.ndarray], separator: str) -> dict[str, np.ndarray]:
    """Renames the weights and optimiser states of a checkpoint or an export of format 1."""
    table = {
        old.replace("/", separator): new.replace("/", separator) for old, new in _renames(config).items()
    }
    upgraded = {}
    for old, array in arrays.items():
        new = _renamed(old, table, separator)
        upgraded[new] = array.transpose(_TO_HWIO) if new != old and np.ndim(array) == 4 else array
    return upgraded


def layout_in_format_1(config: Config, name: str, shape: tuple[int, ...]) -> tuple[str, tuple[int, ...]]:
    """Returns the name and shape that a weight had in format 1. Stored pins depend on those."""
    old = _renamed(name, {new: old for old, new in _renames(config).items()}, "/")
    return old, tuple(shape[axis] for axis in _TO_OHWI) if old != name and len(shape) == 4 else shape


def _renames(config: Config) -> dict[str, str]:
    """Returns the new path of each weight or layer that has moved, by its old path."""
    if config.model not in ("standard", "acquisition"):
        return {}
    table = {f"plan_encoder/{old}": f"plan_encoder/grus/{new}" for old, new in _GRU.items()}
    for block in range(3 if config.frame_encoder == "cnn" else 0):
        path = f"frame_encoder/blocks/{block}"
        table |= {f"{path}/{part}": f"{path}/conv/{part}" for part in ("kernel", "bias")}
    if "core" not in config.built_in_parts:
        return table
    if config.core != "transformer":
        inputs, layer = "core/layers/0/inputs", {"kernel": "kernel", "bias": "bias"}
    elif config.options.get("core.residual"):
        inputs, layer = "core/inputs", {old: f"attention/{new}" for old, new in _ATTENTION.items()}
        layer |= {"attention_norm": "norm", "feed_forward": "feed_forward"}
    else:
        inputs, layer = "core/inputs", _ATTENTION
    table |= {"core/inputs": inputs} | {
        f"core/inputs/{old}": f"{inputs}/{new}" for old, new in _PROJECTION.items()
    }
    for number in range(config.options.get("core.layers", 1)):
        before, now = f"core/deeper/{number - 1}" if number else "core", f"core/layers/{number}"
        table |= {f"{before}/{old}": f"{now}/{new}" for old, new in layer.items()}
        table |= {before: now} if number else {}
    return table


def _renamed(name: str, table: Mapping[str, str], separator: str) -> str:
    path = f"{separator}{name}{separator}"
    for old in sorted(table, key=len, reverse=True):
        if (part := f"{separator}{old}{separator}") in path:
            return path.replace(part, f"{separator}{table[old]}{separator}", 1)[1:-1]
    return name


def _renamed_parts(config: Config, part: str) -> list[str]:
    if _renames(config) and part.rstrip("/").endswith("core/deeper"):
        return [
            part.replace("deeper", f"layers/{at}") for at in range(1, config.options.get("core.layers", 1))
        ]
    return [_renamed(part, _renames(config), "/")]
