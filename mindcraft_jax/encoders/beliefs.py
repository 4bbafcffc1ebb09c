"""The partner's beliefs as an input, for the tasks of plan acquisition.

Every source gives the same thing at the same steps: at each popup, a probability for each of the partner's
possible answers. So runs that differ in `beliefs` differ only in what those numbers tell them.
"""

import pkgutil
import zlib
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

import numpy as np
from jaxtyping import Float

from mindcraft_jax.encoders.inputs import Feature
from mindcraft_jax.game.views import View
from mindcraft_jax.game.vocabulary import ANSWERS, KINDS
from mindcraft_jax.tasks.beliefs import TASKS

NONE, NOISE, TRUE_ANSWERS = SOURCES = ("none", "noise", "answers")
"""Any other value of `beliefs` is the folder of a run."""

_ENDS = list(accumulate(len(ANSWERS[kind]) for kind in KINDS))
COLUMNS = {kind: slice(end - len(ANSWERS[kind]), end) for kind, end in zip(KINDS, _ENDS, strict=True)}
# Named by its path, because running a model belongs to a later folder than this one.
_FROM_A_RUN = "mindcraft_jax.evaluation.belief_runs:predicted_beliefs"

Rows = Float[np.ndarray, "question 28"]


class Beliefs(Feature):
    """The beliefs at each popup's step, and zero elsewhere. A view that has been given none gets noise."""

    name, width = "beliefs", _ENDS[-1]

    def encode(self, view: View) -> Float[np.ndarray, "step 28"]:
        steps = np.array([question.step for question in view.questions], int)
        rows = np.zeros((view.steps, self.width))
        np.add.at(rows, steps, _noise(view) if view.beliefs is None else view.beliefs)
        return rows / np.bincount(steps, minlength=view.steps).clip(1)[:, None]


def with_beliefs(views: Sequence[View], source: str) -> Sequence[View]:
    """Attaches a row of beliefs for each popup to the views. `source` is the setting `beliefs`."""
    if source in (NONE, NOISE):
        return views
    rows = (
        map(_true_answers, views)
        if source == TRUE_ANSWERS
        else pkgutil.resolve_name(_FROM_A_RUN)(source, views)
    )
    return [replace(view, beliefs=some) for view, some in zip(views, rows, strict=True)]


def _true_answers(view: View) -> Rows:
    rows = np.zeros((len(view.questions), Beliefs.width))
    for row, question in zip(rows, view.questions, strict=True):
        for kind, columns in COLUMNS.items():
            if (answer := TASKS[kind].target(question)) is not None:
                row[columns.start + answer] = 1
    return rows


def _noise(view: View) -> Rows:
    """Draws each question's distribution uniformly. The draw is fixed for a view, as predictions are."""
    random = np.random.RandomState(zlib.crc32(f"{view.game.name} {view.observer}".encode(errors="replace")))
    rows = random.exponential(size=(len(view.questions), Beliefs.width))
    return np.hstack([rows[:, part] / rows[:, part].sum(1, keepdims=True) for part in COLUMNS.values()])
