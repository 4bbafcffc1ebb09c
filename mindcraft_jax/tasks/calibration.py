"""How good a choice's probabilities are: log loss, Brier score and calibration."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from mindcraft_jax.tasks.choice import ChoiceTask
from mindcraft_jax.tasks.predictions import Prediction
from mindcraft_jax.tasks.task import Case, Fold

BINS = 10
_LEAST_PROBABILITY = 1e-6

Chances = Float[np.ndarray, "case choice"]
Choices = Int[np.ndarray, " case"]


def chances(task: ChoiceTask, predictions: Sequence[Prediction]) -> Chances:
    return np.array([[one.probabilities.get(choice, 0.0) for choice in task.choices] for one in predictions])


def right_choices(task: ChoiceTask, cases: Sequence[Case]) -> Choices:
    return np.array([task.choices.index(task.choice_in(case.answer)) for case in cases], int)


def penalties(given: Chances, right: Choices) -> dict[str, Float[np.ndarray, " case"]]:
    """Returns each case's log loss in nats, and its Brier score, which runs from 0 to 2."""
    truth = np.eye(given.shape[1])[right]
    return {
        "log_loss": -np.log(np.maximum((given * truth).sum(1), _LEAST_PROBABILITY)),
        "brier": np.square(given - truth).sum(1),
    }


def frequency_penalties(task: ChoiceTask, folds: Sequence[Fold]) -> dict[str, float]:
    """Scores always giving the training answers' frequencies, with one added to each count."""
    folds = [(training, scored) for training, scored in folds if scored]
    if not folds or not all(training for training, _ in folds):
        return {}
    rows = []
    for training, scored in folds:
        counts = np.bincount(right_choices(task, training), minlength=len(task.choices)) + 1
        rows += [counts / counts.sum()] * len(scored)
    right = right_choices(task, [case for _, scored in folds for case in scored])
    return {name: float(values.mean()) for name, values in penalties(np.array(rows), right).items()}


def reliability(given: Chances, right: Choices) -> list[dict[str, Any]]:
    """Cases binned by the probability of their likeliest choice, and how often that was right."""
    confidence, hit = given.max(1), (given.argmax(1) == right) & given.any(1)
    bins = np.minimum((confidence * BINS).astype(int), BINS - 1)
    return [
        {
            "low": at / BINS,
            "high": (at + 1) / BINS,
            "count": int((bins == at).sum()),
            "confidence": float(confidence[bins == at].mean()),
            "accuracy": float(hit[bins == at].mean()),
        }
        for at in np.unique(bins).tolist()
    ]


def calibration_error(given: Chances, right: Choices) -> float:
    """Returns the mean, over cases, of the gap between their bin's confidence and its accuracy."""
    bins = reliability(given, right)
    return sum(one["count"] * abs(one["confidence"] - one["accuracy"]) for one in bins) / len(right)
