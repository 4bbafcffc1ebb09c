"""A pin is what a run remembers of one thing that it depends on, to tell later whether that has changed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

LOCATIONS = ("text_encoder", "frame_encoder", "init_from", "beliefs")
"""The settings that only say where to look. The pin of the same name says what must be found there."""

_BUCKETS = 8
_NOISE = np.random.RandomState(0).normal(size=4099)  # NumPy keeps this stream frozen
_TOLERANCE = 5e-5


@dataclass(frozen=True)
class Pin:
    """Two pins are of the same thing if they have the same identity, or else the same behaviour.

    Attributes:
        identity: A hash of files or of a trace, a Hub revision, or a checkpoint's stamp. It may be empty.
        behaviour: A `random_projection` of what it gives for fixed inputs. It may be empty.
        libraries: For a trace, the versions that made it. Other versions may trace the same code otherwise.
        code: For a trace, the version of the source. It is compared where the libraries differ.
    """

    identity: str = ""
    behaviour: Sequence[float] = ()
    libraries: str = ""
    code: str = ""

    def matches(self, other: "Pin") -> bool:
        if self.identity and self.identity == other.identity:
            return True
        if self.libraries != other.libraries:
            return self.code == other.code
        both = self.behaviour and other.behaviour
        return bool(both) and np.allclose(self.behaviour, other.behaviour, rtol=0, atol=_TOLERANCE)


def random_projection(arrays: Iterable[ArrayLike]) -> list[float]:
    """Reduces arrays to a few numbers, which rounding barely moves and a real change to any array does."""
    projection, scale = np.zeros(_BUCKETS), 0.0
    for at, array in enumerate(arrays):
        values = np.nan_to_num(np.asarray(array, np.float64).ravel(), posinf=1e9, neginf=-1e9)
        if norm := np.sqrt(np.square(values).sum()):
            mixed = np.pad(values * np.resize(np.roll(_NOISE, at), len(values)), (0, -len(values) % _BUCKETS))
            projection += mixed.reshape(-1, _BUCKETS).sum(0) / norm
            scale += np.log(norm) * _NOISE[at % len(_NOISE)]
    return np.round([*projection, scale], 7).tolist()
