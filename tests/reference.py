"""Rebuilds the inputs from which the authors' model computed the sample logits and losses."""

import json
import zlib
from functools import cache

import numpy as np

from mindcraft_jax.encoders.encoders import TextEncoder
from mindcraft_jax.game.formats.reading import read_games
from tests.paths import SAMPLES

MODEL_GAME = SAMPLES / "main_logs" / "10_0_0_7_20210405_100000"


def drawn(name, shape):
    return np.random.RandomState(zlib.crc32(name.encode())).uniform(-1, 1, shape)


class SampleText(TextEncoder):
    width = 1024

    def encode(self, texts):
        return np.array([drawn(text, self.width) for text in texts], np.float32).reshape(-1, self.width)


@cache
def expected(core):
    return json.loads((SAMPLES / "model" / f"{core}.json").read_text())


def state_dict(core):
    return {
        key: (weight["offset"] + weight["scale"] * drawn(key, weight["shape"])).astype(np.float32)
        for key, weight in expected(core)["weights"].items()
    }


@cache
def model_game():
    (game,) = read_games(MODEL_GAME)
    return game
