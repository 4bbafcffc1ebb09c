"""What the models need of a text encoder."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float32


class TextEncoder:
    """Turns chat into vectors. Subclass it, and name it as `text_encoder=module:Class`.

    It is made with no arguments.

    Attributes:
        width: The length of each vector.
        raw_text: If true, `encode` is given the chat as typed. Otherwise the chat is lower-cased, with its
            punctuation spaced out.
    """

    width: int
    raw_text = False

    def encode(self, texts: Sequence[str]) -> Float32[np.ndarray, "text width"]:
        """Gives one vector for each of `texts`."""
        raise NotImplementedError
