"""Inputs that a batch carries beside the paper's, named by the setting `features`."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.views import View
from mindcraft_jax.plugins import find_class, instantiate, is_import_path, listed_names

_ROWS = ("step", "utterance")
BUILT_IN = {
    "beliefs": "mindcraft_jax.encoders.beliefs:Beliefs",
    "moves": "mindcraft_jax.encoders.labels:LabelledMoves",
    "words": "mindcraft_jax.encoders.words:Words",
}
"""A config adds these to its features itself, as its `beliefs`, `moves` and `model` call for them."""


class Feature:
    """An extra input: numbers for each step or each utterance of a view. It is made with no arguments.

    Attributes:
        name: Its key in `Batch.step_features` or `Batch.utterance_features`.
        width: How many numbers it gives for each step or utterance.
        per: `step` or `utterance`.
        uses_video: Whether it reads `view.video`, which `mindcraft predict` loads only if it is needed.
        live: Whether it needs only what a live view has: the observer, their plan, and the chat so far.
    """

    name: str
    width: int
    per: str = "step"
    uses_video: bool = False
    live: bool = False

    def encode(self, view: View) -> ArrayLike:
        """Returns a row of `width` numbers for each step, or for each utterance, of the view.

        The shape is (`view.steps`, width) or (`len(view.utterances)`, width).
        A row must not depend on later steps.
        """
        raise MindCraftError(f"The feature {self.name} needs a method encode(): see docs/extending.md.")


def feature_rows(feature: Feature, view: View) -> Float[np.ndarray, "row width"]:
    """Runs a feature on a view, and checks the shape and the values of its rows."""
    shape = (view.steps if feature.per == "step" else len(view.utterances), feature.width)
    rows = np.asarray(feature.encode(view), np.float32)
    where = f"for player {view.observer} in {view.game.name}"
    if rows.shape != shape and (rows.size or shape[0]):  # an empty list will do for no rows
        raise MindCraftError(
            f"The feature {feature.name} has a row for each {feature.per}, so {where} it needs the shape "
            f"{shape}, not {rows.shape}."
        )
    if not np.isfinite(rows).all():
        raise MindCraftError(f"The feature {feature.name} has values that are not finite {where}.")
    return rows.reshape(shape)


def feature_names(given: str | Sequence[str]) -> tuple[str, ...]:
    """Checks and sorts the setting `features`. It imports nothing, so any stored config can be read."""
    names = sorted({name for name in listed_names(given) if name})
    for name in names:
        if name not in BUILT_IN and not is_import_path(name):
            raise MindCraftError(f"Each of features is named as module:Class, not {name!r}.")
    return tuple(names)


def find_features(paths: tuple[str, ...]) -> tuple[Feature, ...]:
    located = (BUILT_IN.get(path, path) for path in paths)
    features = tuple(_load(path, find_class("features", path, {}, Feature)) for path in located)
    if len({feature.name for feature in features}) < len(features):
        raise MindCraftError(f"features={','.join(paths)}: two of them have the same `name`.")
    return features


@cache
def _load(path: str, cls: type) -> Feature:
    feature = instantiate("features", path, cls)
    if not isinstance(getattr(feature, "name", None), str):
        raise MindCraftError(f"features={path} needs a `name`, by which models find it in a batch.")
    if not isinstance(width := getattr(feature, "width", None), int) or width < 1:
        raise MindCraftError(f"features={path}: `width` is a whole number from 1, not {width!r}.")
    if feature.per not in _ROWS:
        raise MindCraftError(f"features={path}: `per` is {' or '.join(_ROWS)}, not {feature.per!r}.")
    return feature
