"""What each line says of each material: by the chat rules, and by its dialogue move if that is an input."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from mindcraft_jax.config.config import Config
from mindcraft_jax.data.batch import Batch
from mindcraft_jax.encoders.beliefs import Beliefs
from mindcraft_jax.encoders.labels import LabelledMoves
from mindcraft_jax.encoders.mentions import CUES, ROLES, MentionEncoder
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.vocabulary import MATERIALS, MOVES, RECIPE_MOVE
from mindcraft_jax.tasks.moves import split_parts

_KINDS_OF_MOVE = (
    ("Inquiry-Recipe", "Statement-LackKnowledge"),
    ("Directive-Make", "Statement-NextStep", "Statement-OwnAct"),
    ("Directive-PickUp", "Directive-PutDown", "Directive-PutOn"),
    ("Statement-StepDone", "ACKNOWLEDGEMENT"),
)
_IS_OF_KIND = np.array([[move in kind for kind in _KINDS_OF_MOVE] for move in MOVES], np.float32)


class Heard(NamedTuple):
    events: Float[Array, "utterance 21 event"]
    """`ROLES`, then `CUES`, then any kinds of move."""
    recipes: Float[Array, "utterance product ingredient"]
    topics: Float[Array, "utterance 21 2"]
    """After each line: the materials of the last line that named any, and a mean that favours late ones."""


def count_events(config: Config) -> int:
    """Returns the number of kinds of event that `listen` gives, and refuses inputs that it cannot read."""
    if config.uses_dialogue and config.text_encoder != "mentions":
        raise MindCraftError(
            f"The {config.model} model reads chat with text_encoder=mentions, not {config.text_encoder}."
        )
    if others := [name for name in config.features if name not in (LabelledMoves.name, Beliefs.name)]:
        raise MindCraftError(
            f"The {config.model} model takes no features. For {others[0]}, use the standard model or one of "
            "your own."
        )
    has_moves = LabelledMoves.name in config.features
    if has_moves and not config.uses_dialogue:
        raise MindCraftError(f"The {config.model} model reads moves with the chat, so it needs inputs=D.")
    return len(ROLES) + len(CUES) + len(_KINDS_OF_MOVE) * has_moves


def listen(topic: Float[Array, "21 2"], view: Batch) -> Heard:
    """Turns each line of one view into events, recipes and a topic, given the topic before the first."""
    text = jnp.zeros((len(view.speaker), MentionEncoder.width)) if view.text is None else view.text
    roles, cues = text[:, : -len(CUES)].reshape(-1, len(MATERIALS), len(ROLES)), text[:, -len(CUES) :]
    named, product, ingredient = jnp.moveaxis(roles, -1, 0)

    def follow(topic: Array, named: Array) -> tuple[Array, tuple[Array, Array]]:
        after = jnp.where(named.any(), jnp.stack([named, (topic[:, 1] + named) / 2], -1), topic)
        return after, (topic[:, 0], after)

    last, topics = jax.lax.scan(follow, topic, named)[1]
    count = last.sum(1, keepdims=True)
    # Two ingredients alone answer a question about the last material named; "done" refers to it too.
    implied = ingredient.any(1, keepdims=True) & ~product.any(1, keepdims=True) & (count == 1)
    product = jnp.where(implied, last * (1 - named), product)
    subject = jnp.where(named.any(1, keepdims=True), named, last / jnp.maximum(count, 1))
    recipes = product[:, :, None] * ingredient[:, None]

    if (code := view.utterance_features.get(LabelledMoves.name)) is not None:
        moves, slots = split_parts(code[:, 2:])
        materials = slots[..., 1 : 1 + len(MATERIALS)]
        is_recipe = moves[:, MOVES.index(RECIPE_MOVE), None]
        parts = is_recipe * jnp.minimum(materials[:, 1] + materials[:, 2], 1)
        read = materials[:, 0, :, None] * parts[:, None] * (1 - jnp.eye(len(MATERIALS)))
        # The rules and the moves go wrong on different lines, so each has half a say.
        recipes = (recipes + read) / 2
        product, ingredient = (product + read.sum(2) / 2) / 2, (ingredient + parts) / 2
        cues = jnp.concatenate([cues, moves @ _IS_OF_KIND], -1)

    events = [jnp.stack([named, product, ingredient], -1), subject[..., None] * cues[:, None]]
    return Heard(jnp.concatenate(events, -1), recipes, topics)
