"""The TFDS features of a record."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from mindcraft_jax.data.records import PLAN_PARTS, Record
from mindcraft_jax.game.types import CAMERAS, FRAME_SHAPE, Frames
from mindcraft_jax.game.vocabulary import KINDS

_NO_FRAMES = np.zeros((0, *FRAME_SHAPE), np.uint8)


def game_features() -> tfds.features.FeaturesDict:
    sequence, text = tfds.features.Sequence, np.str_
    event = {"second": np.int64, "player": np.int64}
    belief = dict.fromkeys(("about", "material", "answer"), text)
    node = dict.fromkeys(("material", "tool", "lower", "upper", "mine"), text)
    frames = tfds.features.Tensor(
        shape=(None, *FRAME_SHAPE), dtype=np.uint8, encoding="zlib", doc="RGB, one frame a second"
    )
    return tfds.features.FeaturesDict(
        {
            "name": text,
            "seconds": np.int64,
            "utterances": sequence(event | {"text": text}),
            "reports": sequence(event | dict.fromkeys(KINDS, belief)),
            "plan": {part: sequence(node) for part in PLAN_PARTS}
            | {"present": np.bool_, "disparate_skills": np.bool_},
            "videos": {camera: {"frames": frames, "steps": np.int64, "sha256": text} for camera in CAMERAS},
            "accounts": sequence(np.int64, length=2),
            "start": np.int64,
            "collection": text,
            "split": text,
            "fold": np.int64,
            "simulated": np.bool_,
            "warnings": sequence(text),
        }
    )


def to_example(record: Record, frames: Mapping[str, Frames]) -> Record:
    """The record with its frames, ready for `game_features`."""
    example = _with_bytes(record)
    for camera, video in example["videos"].items():
        video["frames"] = frames.get(camera, _NO_FRAMES)
    return example


def _with_bytes(value: Any) -> Any:
    """TFDS would encode text itself, but fails on a warning that names a file in another encoding."""
    if isinstance(value, dict):
        return {key: _with_bytes(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_bytes(item) for item in value]
    return value.encode(errors="replace") if isinstance(value, str) else value
