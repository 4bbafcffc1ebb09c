"""The correction for making many comparisons at once."""

from collections.abc import Sequence

import numpy as np


def adjusted(p_values: Sequence[float | None]) -> list[float | None]:
    """Benjamini and Hochberg's adjustment, over the tests that could be made."""
    from scipy import stats

    made = [p_value for p_value in p_values if p_value is not None]
    results = iter(np.atleast_1d(stats.false_discovery_control(made)).tolist() if made else ())
    return [None if p_value is None else next(results) for p_value in p_values]
