"""The LSTM and GRU cores."""

from typing import ClassVar

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from mindcraft_jax.config import Config
from mindcraft_jax.models.interfaces import Core
from mindcraft_jax.models.layers import uniform_param
from mindcraft_jax.models.recurrence import Cell, State, gru_cell, lstm_cell, recur
from mindcraft_jax.models.timeline import StepProjection, Timeline, Widths


class _RecurrentCore(Core):
    cell: ClassVar[Cell]
    gates: ClassVar[int]
    state_parts: ClassVar[int]

    def __init__(self, config: Config, widths: Widths, rngs: nnx.Rngs) -> None:
        self.width, self.precision = config.width, config.precision
        outputs = self.gates * self.width
        self.inputs = StepProjection(widths, outputs, self.width, self.precision, rngs)
        self.kernel = uniform_param((self.width, outputs), self.width, rngs)
        self.bias = uniform_param((outputs,), self.width, rngs)

    def __call__(self, timeline: Timeline) -> Float[Array, "view question width"]:
        first = jnp.zeros((self.state_parts, len(timeline.batch.step_mask), self.width))
        return timeline.at_questions(self._states(first, timeline)[:, 0].swapaxes(0, 1))

    def start(self, capacity: int) -> State:
        return jnp.zeros((self.state_parts, 1, self.width))

    def step(self, state: State, timeline: Timeline, second: Array) -> tuple[State, Float[Array, " width"]]:
        state = self._states(state, timeline)[0]
        return state, state[0, 0]

    def _states(self, first: State, timeline: Timeline) -> Float[Array, "step part view width"]:
        inputs = self.inputs(timeline).swapaxes(0, 1)
        kernel = self.kernel[...].astype(self.precision)
        needed = timeline.batch.question_step.max() + 1
        return recur(type(self).cell, first, inputs, kernel, self.bias[...], needed)


class LstmCore(_RecurrentCore):
    cell, gates, state_parts = lstm_cell, 4, 2


class GruCore(_RecurrentCore):
    cell, gates, state_parts = gru_cell, 3, 1
