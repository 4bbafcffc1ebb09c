"""Weighted F1 and accuracy, from confusion matrices."""

from collections.abc import Iterable, Sequence

import numpy as np
from jaxtyping import Float

Confusion = Float[np.ndarray, "*batch right predicted"]


def confusion_matrix(pairs: Iterable[tuple[object, object]], answers: Sequence[str | None]) -> Confusion:
    """Counts of (right answer, predicted answer): a row for each right answer."""
    counts = np.zeros((len(answers), len(answers)), np.int64)
    for right, predicted in pairs:
        counts[answers.index(right), answers.index(predicted)] += 1
    return counts


def weighted_f1(confusion: Confusion) -> Float[np.ndarray, "*batch"]:
    """Averages the answers' F1 scores, each weighted by how often it is the right one."""
    support, predicted = confusion.sum(-1), confusion.sum(-2)
    f1 = _ratio(2 * np.diagonal(confusion, axis1=-2, axis2=-1), support + predicted)
    return _ratio((f1 * support).sum(-1), support.sum(-1))


def accuracy(confusion: Confusion) -> Float[np.ndarray, "*batch"]:
    return _ratio(np.trace(confusion, axis1=-2, axis2=-1), confusion.sum((-2, -1)))


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.where(whole > 0, whole, 1)
