"""The true dialogue moves as an input, encoded as in Bara et al. (2023)."""

import numpy as np
from jaxtyping import Float32

from mindcraft_jax.encoders.inputs import Feature
from mindcraft_jax.game.types import PLAYERS
from mindcraft_jax.game.views import View
from mindcraft_jax.game.vocabulary import MOVES, SLOT_VALUES, SLOTS
from mindcraft_jax.tasks.moves import MoveTask

_STARTS = len(PLAYERS) + np.array([0, *(len(MOVES) + slot * len(SLOT_VALUES) for slot in range(SLOTS))])


class LabelledMoves(Feature):
    """Encodes the speaker, the move and each slot as one-hots. An unlabelled line has only its speaker."""

    name, per = "moves", "utterance"
    width = len(PLAYERS) + len(MoveTask.answers)

    def encode(self, view: View) -> Float32[np.ndarray, "utterance 157"]:
        rows = np.zeros((len(view.utterances), self.width), np.float32)
        for row, line in zip(rows, view.utterances, strict=True):
            row[PLAYERS.index(line.player)] = 1
            if line.move:
                row[_STARTS + MoveTask().encode((line.move, *line.items))] = 1
        return rows
