"""The paper's "Transformer": a position signal beside the projected input, then one causal attention."""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int

from mindcraft_jax.config import Config
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.models.interfaces import Core
from mindcraft_jax.models.layers import contract, uniform_param
from mindcraft_jax.models.timeline import StepProjection, Timeline, Widths

HEADS = 8
CAUSAL_PERIODS = (32, 64, 128, 256, 512, 1024, 2048, 4096)
_PAPER_DIALOGUE_WIDTH = 1026


class AttentionCore(Core):
    """Attends from question steps only, and applies the key and value maps on the query's side.

    So no map touches every step. There is no key bias, since softmax cancels it.
    """

    def __init__(self, config: Config, widths: Widths, rngs: nnx.Rngs) -> None:
        width, self.precision = config.width, config.precision
        self.relative_position = config.protocol == "paper"
        positions = 2 if self.relative_position else 2 * len(CAUSAL_PERIODS)
        if width % HEADS or width <= positions:
            raise MindCraftError(
                f"The Transformer's width is a multiple of {HEADS} above {positions}, not {width}."
            )
        # Without D the reference keeps its dialogue weights, and they count in the initial scale.
        fan_in = (widths.dialogue or _PAPER_DIALOGUE_WIDTH) + widths.question + widths.frame
        self.inputs = StepProjection(widths, width - positions, fan_in, self.precision, rngs)

        xavier = 4 * width / 6  # PyTorch draws the three maps as one (3 * width, width) matrix
        self.query = uniform_param((width, width), xavier, rngs)
        self.key = uniform_param((HEADS, width // HEADS, width), xavier, rngs)
        self.value = uniform_param((HEADS, width, width // HEADS), xavier, rngs)
        self.output = uniform_param((width, width), width, rngs)
        self.query_bias = nnx.Param(jnp.zeros(width))
        self.value_bias = nnx.Param(jnp.zeros(width))
        self.output_bias = nnx.Param(jnp.zeros(width))

    def __call__(self, timeline: Timeline) -> Float[Array, "view question width"]:
        steps = self._embed(timeline, jnp.arange(timeline.batch.step_mask.shape[1]))
        return self._attend(steps, timeline.at_questions(steps), timeline.batch.question_step)

    def start(self, capacity: int) -> Float[Array, "step width"]:
        return jnp.zeros((capacity, self.output_bias.shape[0]))

    def step(self, state: Array, timeline: Timeline, second: Array) -> tuple[Array, Float[Array, " width"]]:
        now = self._embed(timeline, second[None])
        state = state.at[second].set(now[0, 0])
        return state, self._attend(state[None], now, second[None, None])[0, 0]

    def _embed(self, timeline: Timeline, seconds: Int[Array, " step"]) -> Float[Array, "view step width"]:
        projected = self.inputs(timeline)
        if self.relative_position:
            periods = jnp.maximum(timeline.batch.game_steps, 1)[:, None, None]
        else:
            periods = jnp.tile(jnp.array(CAUSAL_PERIODS), (len(projected), 1, 1))
        angles = 2 * jnp.pi * (seconds[:, None] % periods) / periods
        return jnp.concatenate([jnp.sin(angles), jnp.cos(angles), projected], -1)

    def _attend(
        self,
        steps: Float[Array, "view step width"],
        asking: Float[Array, "view question width"],
        asked_at: Int[Array, "view question"],
    ) -> Float[Array, "view question width"]:
        def product(formula: str, a: Array, b: Array) -> Array:
            return contract(formula, a, b, self.precision)

        queries = product("vqw,wo->vqo", asking, self.query[...]) + self.query_bias[...]
        queries = queries.reshape(*asked_at.shape, HEADS, -1)
        probes = product("vqhd,hdw->vqhw", queries * queries.shape[-1] ** -0.5, self.key[...])
        past = jnp.arange(steps.shape[1]) <= asked_at[:, :, None, None]
        weights = jax.nn.softmax(jnp.where(past, product("vqhw,vsw->vqhs", probes, steps), -jnp.inf))
        values = product("vqhw,hwd->vqhd", product("vqhs,vsw->vqhw", weights, steps), self.value[...])
        values = values.reshape(asking.shape) + self.value_bias[...]
        return product("vqw,wo->vqo", values, self.output[...]) + self.output_bias[...]
