"""What has been said, asked and seen of each material, as sums that fade at several rates.

Fading is linear, so one function serves a whole game at once and a live game second by second.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from mindcraft_jax.data.batch import Batch
from mindcraft_jax.game.one_hots import PARTNER_MATERIAL
from mindcraft_jax.game.vocabulary import MATERIALS
from mindcraft_jax.models.grounded.hearing import listen

CHAT_SECONDS = (30.0, 120.0, float("inf"))
SIGHT_SECONDS = (5.0, 40.0, float("inf"))
REGIONS = 3
_COUNT = len(MATERIALS)


class Memory(NamedTuple):
    """The memory of one view. Speakers are in the order of `Batch.speaker`."""

    said: Float[Array, "*question 21 2 event rate"]
    lines: Float[Array, "*question 2 rate"]
    topic: Float[Array, "*question 21 2"]
    """The materials of the last line that named any, and a mean over such lines that favours late ones."""
    recipes: Float[Array, "*question product ingredient"]
    asked: Float[Array, "*question 21"]
    seen: Float[Array, "*question 21 region rate"]

    @classmethod
    def empty(cls, events: int) -> "Memory":
        said, lines = (_COUNT, 2, events, len(CHAT_SECONDS)), (2, len(CHAT_SECONDS))
        seen = (_COUNT, REGIONS, len(SIGHT_SECONDS))
        return cls(*map(jnp.zeros, (said, lines, (_COUNT, 2), (_COUNT, _COUNT), (_COUNT,), seen)))


def recall(before: Memory, view: Batch, sight: Float[Array, "step 21 region"] | None) -> Memory:
    """Computes the memory at each question of one view, from the memory one second before its step 0."""
    now = view.question_step
    events, recipes, topics = listen(before.topic, view)
    heard = _decay_weights(now, view.utterance_step, CHAT_SECONDS) * view.utterance_mask[:, None]
    old_chat, old_sight = (
        _decay_weights(now, jnp.array([-1]), rates)[:, 0] for rates in (CHAT_SECONDS, SIGHT_SECONDS)
    )
    popups = (view.question_step <= now[:, None]) * view.question_mask.astype(jnp.float32)
    seen = before.seen * old_sight[:, None, None]
    if sight is not None:
        seen += jnp.einsum("qsr,smp->qmpr", _decay_weights(now, jnp.arange(len(sight)), SIGHT_SECONDS), sight)
    so_far = heard[..., -1]
    return Memory(
        said=before.said * old_chat[:, None, None, None]
        + jnp.einsum("qur,us,ume->qmser", heard, view.speaker, events),
        lines=before.lines * old_chat[:, None] + jnp.einsum("qur,us->qsr", heard, view.speaker),
        topic=jnp.concatenate([before.topic[None], topics])[so_far.sum(1).astype(int)],
        recipes=before.recipes + jnp.einsum("qu,upi->qpi", so_far, recipes),
        asked=before.asked + popups @ sum(view.question[:, part] for part in PARTNER_MATERIAL.values()),
        seen=seen,
    )


def _decay_weights(
    now: Int[Array, " question"], then: Int[Array, " event"], seconds: tuple[float, ...]
) -> Float[Array, "question event rate"]:
    """Returns each event's weight after exponential decay, which is 0 for an event that is yet to come."""
    age = (now[:, None] - then)[..., None]
    return (age >= 0) * jnp.exp(-jnp.abs(age) / jnp.array(seconds))
