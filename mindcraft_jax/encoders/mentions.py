"""A text encoder made of the chat rules."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float32

from mindcraft_jax.encoders.text_encoder import TextEncoder
from mindcraft_jax.game.chat_rules import CUES, find_cues, find_roles
from mindcraft_jax.game.vocabulary import MATERIALS

ROLES = ("named", "product", "ingredient")


class MentionEncoder(TextEncoder):
    """Encodes a line as flags: one for each material in each of ROLES, and then one for each of CUES."""

    width = len(MATERIALS) * len(ROLES) + len(CUES)

    def encode(self, texts: Sequence[str]) -> Float32[np.ndarray, "text width"]:
        return np.array([_encode(text) for text in texts], np.float32).reshape(-1, self.width)


def _encode(text: str) -> list[bool]:
    roles, cues = find_roles(text), find_cues(text)
    per_material = [name in roles and role in ("named", roles[name]) for name in MATERIALS for role in ROLES]
    return per_material + [cue in cues for cue in CUES]
