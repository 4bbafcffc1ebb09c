"""What the models need of a text encoder, and how one is found by name."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from jaxtyping import Float32

DEFAULT_TEXT_ENCODER = "google-bert/bert-large-uncased"


class TextEncoder(Protocol):
    width: int

    def encode(self, texts: Sequence[str]) -> Float32[np.ndarray, "text width"]:
        """One vector a text."""


def load_text_encoder(name: str) -> TextEncoder:
    """The encoder in the folder `name`, or of that name on the Hugging Face Hub."""
    from mindcraft_jax.text.bert_encoder import BertEncoder

    return BertEncoder(name)
