"""The paper's model (section 5 and appendix A.2). Training, evaluation and live use all run this file.

Each second of a game gives a step: dialogue, question and encoded frame. A core reads the steps, and at
each question a head reads the core's output beside the plan and the question. Where the authors' code and
their text differ, this follows the code: see `docs/models.md`.

The costly operations are in `ops.py`. A weight is stored under its path of attributes, such as
`core/inputs/bias`, and starts as PyTorch would start it.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, UInt8

from mindcraft_jax.config import parts
from mindcraft_jax.config.config import Config
from mindcraft_jax.data.batch import Batch
from mindcraft_jax.encoders.inputs import find_features
from mindcraft_jax.encoders.vision import frame_width
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.one_hots import PLAN_ROW_WIDTH, QUESTION_WIDTH
from mindcraft_jax.game.types import FRAME_SHAPE
from mindcraft_jax.models import ops
from mindcraft_jax.models.dropout import dropout, split_keys
from mindcraft_jax.models.interfaces import Core, FrameEncoder, Logits, Model
from mindcraft_jax.models.layers import arithmetic, contract, linear, uniform_param
from mindcraft_jax.models.timeline import Timeline, Widths, place_inputs
from mindcraft_jax.tasks.registry import answers_of, find_task

Steps = Float[Array, "view step width"]
Second = Int[Array, ""] | int

# Video

CONVOLUTIONS = ((3, 1), (5, 2), (5, 2))
"""Each block's kernel size and stride."""
FRAME_WIDTH = 512


class Norm(nnx.Module):
    """A batch norm's weights and running statistics."""

    epsilon, momentum = 1e-5, 0.9

    def __init__(self, channels: int) -> None:
        self.scale, self.bias = nnx.Param(jnp.ones(channels)), nnx.Param(jnp.zeros(channels))
        self.mean, self.variance = nnx.BatchStat(jnp.zeros(channels)), nnx.BatchStat(jnp.ones(channels))

    def update_running_stats(self, seen: ops.Moments, mask: Bool[Array, "view step"]) -> None:
        """Moves them towards the mean of the real views' own statistics."""
        real = mask.any(1, keepdims=True)
        for running, by_view in zip((self.mean, self.variance), jax.lax.stop_gradient(seen), strict=True):
            change = (real * (by_view - running[...])).sum(0) / jnp.maximum(real.sum(), 1)
            running[...] += (1 - self.momentum) * change


class ConvBlock(nnx.Module):
    def __init__(self, number: int, inputs: int, channels: int, rngs: nnx.Rngs) -> None:
        size, self.stride = CONVOLUTIONS[number]
        self.stream = 2 * number  # of dropout's random bits
        self.kernel = uniform_param((channels, size, size, inputs), size * size * inputs, rngs)
        self.bias = uniform_param((channels,), size * size * inputs, rngs)
        self.before_pool, self.after_pool = Norm(channels), Norm(channels)


class Cnn(FrameEncoder):
    """96 x 96 pixels become 48, 12 and 3 a side, and then one vector."""

    Settings = parts.CnnSettings
    width = FRAME_WIDTH

    def __init__(self, config: Config, rngs: nnx.Rngs) -> None:
        self.compute, self.rate = ops.Compute.of(config), config.dropout
        self.blocks: nnx.List[ConvBlock] = nnx.List()
        side, _, inputs = FRAME_SHAPE
        for number, channels in enumerate(config.settings_of(self).cnn_channels):
            self.blocks.append(ConvBlock(number, inputs, channels, rngs))
            side, inputs = -(-side // self.blocks[-1].stride) // 2, channels
        # The authors' last convolution covers the whole image, so it is a linear map.
        self.output = linear(inputs * side * side, self.width, config.precision, rngs)

    def __call__(
        self,
        frames: UInt8[Array, "view step 96 96 3"],
        mask: Bool[Array, "view step"],
        keys: PRNGKeyArray | None = None,
    ) -> Steps:
        x, statistics = ops.conv_blocks(self.compute, self.blocks, frames, mask, keys, self.rate)
        if keys is not None:
            norms = [norm for block in self.blocks for norm in (block.before_pool, block.after_pool)]
            for norm, seen in zip(norms, statistics, strict=True):
                norm.update_running_stats(seen, mask)
        x = jnp.moveaxis(x, -1, 2).reshape(*mask.shape, -1)
        return nnx.relu(self.output(x)).astype(jnp.float32)


# Recurrent cells, with PyTorch's gates. Part 0 of a state is the output, and the LSTM's part 1 its memory.

Gates = Float[Array, "view gate"]


def lstm_cell(state: ops.State, from_input: Gates, from_state: Gates) -> ops.State:
    write, forget, candidate, read = jnp.split(from_input + from_state, 4, -1)
    memory = nnx.sigmoid(forget) * state[1] + nnx.sigmoid(write) * jnp.tanh(candidate)
    return jnp.stack([nnx.sigmoid(read) * jnp.tanh(memory), memory])


def gru_cell(state: ops.State, from_input: Gates, from_state: Gates) -> ops.State:
    inputs, states = jnp.split(from_input, 3, -1), jnp.split(from_state, 3, -1)
    reset, update = nnx.sigmoid(inputs[0] + states[0]), nnx.sigmoid(inputs[1] + states[1])
    return (1 - update) * jnp.tanh(inputs[2] + reset * states[2]) + update * state


# The plan

PLANS, PLAN_UNITS = 3, 32


class PlanEncoder(nnx.Module):
    """Three GRUs read the full plan, player 1's and player 2's, a node at a time."""

    def __init__(self, config: Config, rngs: nnx.Rngs) -> None:
        self.compute, gates = ops.Compute.of(config, "float32"), 3 * PLAN_UNITS
        self.input_kernel = uniform_param((PLANS, PLAN_ROW_WIDTH, gates), PLAN_UNITS, rngs)
        self.input_bias = uniform_param((PLANS, gates), PLAN_UNITS, rngs)
        self.kernel = uniform_param((PLANS, PLAN_UNITS, gates), PLAN_UNITS, rngs)
        self.bias = uniform_param((PLANS, gates), PLAN_UNITS, rngs)

    def __call__(
        self, plans: Float[Array, "view 3 node 81"], nodes: Int[Array, "view 3"]
    ) -> Float[Array, "view 96"]:
        """The GRUs' last states, side by side. A plan of no nodes, as every unseen plan is, gives zeros."""
        rows = contract("vpnr,prg->pnvg", plans, self.input_kernel[...], "float32")
        rows += self.input_bias[...][:, None, None]
        gru = partial(ops.recur, self.compute, gru_cell, jnp.zeros((1, len(plans), PLAN_UNITS)))
        states = jax.vmap(gru)(rows, self.kernel[...], self.bias[...])[:, :, 0].transpose(2, 0, 1, 3)
        is_last = jnp.arange(states.shape[2]) == nodes[..., None] - 1
        return (states * is_last[..., None]).sum(2).reshape(len(plans), -1)


# The cores


class StepProjection(nnx.Module):
    """A linear map of a step's dialogue, question and frame."""

    def __init__(self, config: Config, widths: Widths, outputs: int, fan_in: int, rngs: nnx.Rngs) -> None:
        self.compute = ops.Compute.of(config)
        self.dialogue = uniform_param((widths.dialogue, outputs), fan_in, rngs) if widths.dialogue else None
        self.question = uniform_param((widths.question, outputs), fan_in, rngs)
        self.frame = uniform_param((widths.frame, outputs), fan_in, rngs)
        self.bias = uniform_param((outputs,), fan_in, rngs)

    def __call__(self, timeline: Timeline) -> Steps:
        kernels = (None if self.dialogue is None else self.dialogue[...], self.question[...], self.frame[...])
        return ops.project_steps(self.compute, timeline, *kernels, self.bias[...])


class SequenceCore(Core):
    """A whole view and one live step both go through `advance`, so the two cannot differ."""

    def start(self, capacity: int, views: int = 1) -> Any:
        raise NotImplementedError

    def advance(
        self, state: Any, timeline: Timeline, second: Second
    ) -> tuple[Any, Float[Array, "view question width"]]:
        """Reads steps that begin at `second`. Gives the state after them, and the output at each question."""
        raise NotImplementedError

    def __call__(self, timeline: Timeline) -> Float[Array, "view question width"]:
        views, steps = timeline.batch.step_mask.shape
        return self.advance(self.start(steps, views), timeline, 0)[1]

    def step(self, state: Any, timeline: Timeline, second: Array) -> tuple[Any, Float[Array, " width"]]:
        state, outputs = self.advance(state, timeline, second)
        return state, outputs[0, 0]


class RecurrentLayer(nnx.Module):
    def __init__(self, inputs: nnx.Module, width: int, gates: int, rngs: nnx.Rngs) -> None:
        self.inputs: Any = inputs
        self.kernel = uniform_param((width, gates), width, rngs)
        self.bias = uniform_param((gates,), width, rngs)


class Lstm(SequenceCore, RecurrentLayer):
    """The core is its own first layer, so that layer's weights have the same names at any depth."""

    Settings = parts.RecurrentSettings
    cell, gates, state_parts = staticmethod(lstm_cell), 4, 2

    def __init__(self, config: Config, widths: Widths, rngs: nnx.Rngs) -> None:
        self.compute, width, gates = ops.Compute.of(config), config.width, self.gates * config.width
        super().__init__(StepProjection(config, widths, gates, width, rngs), width, gates, rngs)
        self.deeper = nnx.List(
            RecurrentLayer(linear(width, gates, config.precision, rngs), width, gates, rngs)
            for _ in range(config.settings_of(self).layers - 1)
        )

    def start(self, capacity: int, views: int = 1) -> list[ops.State]:
        return [jnp.zeros((self.state_parts, views, len(layer.kernel))) for layer in (self, *self.deeper)]

    def advance(self, state: Any, timeline: Timeline, second: Second) -> tuple[Any, Array]:
        x: Any = timeline
        needed, after = timeline.batch.question_step.max() + 1, []
        for layer, first in zip((self, *self.deeper), state, strict=True):
            inputs, weights = layer.inputs(x).astype(jnp.float32), (layer.kernel[...], layer.bias[...])
            states = ops.recur(self.compute, self.cell, first, inputs.swapaxes(0, 1), *weights, needed)
            x = states[:, 0].swapaxes(0, 1)
            after.append(states[-1])
        return after, timeline.at_questions(x)


class Gru(Lstm):
    cell, gates, state_parts = staticmethod(gru_cell), 3, 1


class AttentionLayer(nnx.Module):
    """One causal self-attention, and nothing else. With `residual` it is an ordinary pre-norm block."""

    Settings = parts.TransformerSettings

    def __init__(self, config: Config, rngs: nnx.Rngs) -> None:
        settings, width = config.settings_of(self), config.width
        self.compute, self.residual, heads = (
            ops.Compute.of(config),
            settings.residual,
            settings.attention_heads,
        )
        xavier = 4 * width / 6  # PyTorch draws the three maps as one (3 * width, width) matrix
        self.query = uniform_param((width, width), xavier, rngs)
        self.key = uniform_param((heads, width // heads, width), xavier, rngs)  # softmax would cancel a bias
        self.value = uniform_param((heads, width, width // heads), xavier, rngs)
        self.output = uniform_param((width, width), width, rngs)
        self.query_bias, self.value_bias, self.output_bias = (nnx.Param(jnp.zeros(width)) for _ in range(3))
        if self.residual:
            self.attention_norm = nnx.LayerNorm(width, rngs=rngs)
            self.feed_forward = nnx.Sequential(
                nnx.LayerNorm(width, rngs=rngs),
                linear(width, 4 * width, config.precision, rngs),
                nnx.gelu,
                linear(4 * width, width, config.precision, rngs),
            )

    def attend(
        self, past: Steps, steps: Steps, second: Second, rows: Int[Array, "view row"]
    ) -> tuple[Steps, Float[Array, "view row width"], Float[Array, "view row head step"]]:
        """Adds `steps` to `past` at `second`. Gives that, and the output and attention at those `rows`."""
        x = jax.vmap(lambda steps, rows: steps[rows])(steps, rows)
        norm = self.attention_norm if self.residual else lambda x: x
        past = jax.lax.dynamic_update_slice_in_dim(past, norm(steps), second, axis=1)
        visible = jnp.arange(past.shape[1]) <= second + rows[:, :, None, None]

        product = partial(contract, "vri,io->vro", precision=self.compute.precision)
        queries = (product(norm(x), self.query[...]) + self.query_bias[...]).reshape(
            *rows.shape, len(self.key), -1
        )
        values, weights = ops.attend(self.compute, queries, past, visible, self.key[...], self.value[...])
        output = (
            product(values.reshape(x.shape) + self.value_bias[...], self.output[...]) + self.output_bias[...]
        )
        if self.residual:
            output += x
            output += self.feed_forward(output)
        return past, output, weights


CAUSAL_PERIODS = (32, 64, 128, 256, 512, 1024, 2048, 4096)
PAPER_DIALOGUE_WIDTH = 1026


class Transformer(SequenceCore, AttentionLayer):
    """A position signal beside the projected step, then attention. Like `Lstm`, it is its own first layer."""

    def __init__(self, config: Config, widths: Widths, rngs: nnx.Rngs) -> None:
        settings, self.protocol = config.settings_of(self), config.protocol
        positions = 2 if config.protocol == "paper" else 2 * len(CAUSAL_PERIODS)
        if config.width % settings.attention_heads or config.width <= positions:
            raise MindCraftError(
                f"The Transformer's width must be a multiple of {settings.attention_heads} (its "
                f"attention_heads) and above {positions}, not {config.width}."
            )
        # Without D the authors keep their dialogue weights, which count in the initial scale.
        fan_in = (widths.dialogue or PAPER_DIALOGUE_WIDTH) + widths.question + widths.frame
        self.inputs = StepProjection(config, widths, config.width - positions, fan_in, rngs)
        super().__init__(config, rngs)
        self.deeper = nnx.List(AttentionLayer(config, rngs) for _ in range(settings.layers - 1))
        self.final_norm = nnx.LayerNorm(config.width, rngs=rngs) if settings.residual else None

    def start(self, capacity: int, views: int = 1) -> list[Steps]:
        return [jnp.zeros((views, capacity, len(layer.query))) for layer in (self, *self.deeper)]

    def advance(self, state: Any, timeline: Timeline, second: Second) -> tuple[Any, Array]:
        return self._forward(state, timeline, second)[:2]

    def attention_weights(self, timeline: Timeline) -> Float[Array, "view head question step"]:
        """Those of the last layer."""
        views, steps = timeline.batch.step_mask.shape
        return self._forward(self.start(steps, views), timeline, 0)[2].swapaxes(1, 2)

    def _forward(self, state: list[Steps], timeline: Timeline, second: Second) -> tuple[list, Array, Array]:
        batch, layers, after = timeline.batch, (self, *self.deeper), []
        steps = jnp.arange(batch.step_mask.shape[1])
        position = position_signal(self.protocol, second + steps, batch.game_steps)
        x = jnp.concatenate([position, self.inputs(timeline)], -1)
        for layer, past in zip(layers, state, strict=True):
            # The last layer's output is needed only at the questions.
            rows = batch.question_step if layer is layers[-1] else jnp.tile(steps, (len(x), 1))
            past, x, weights = layer.attend(past, x, second, rows)
            after.append(past)
        if self.final_norm is not None:
            x = self.final_norm(x)
        return after, x, weights


def position_signal(protocol: str, seconds: Int[Array, " step"], game_steps: Int[Array, " view"]) -> Steps:
    """The paper's period is the game's length, which gives away how near its end is."""
    if protocol == "paper":
        periods = jnp.maximum(game_steps, 1)[:, None, None]
    else:
        periods = jnp.tile(jnp.array(CAUSAL_PERIODS), (len(game_steps), 1, 1))
    angles = 2 * jnp.pi * (seconds[:, None] % periods) / periods
    return jnp.concatenate([jnp.sin(angles), jnp.cos(angles)], -1)


# The whole

HEAD_WIDTH = 512


class Head(nnx.Module):
    def __init__(self, config: Config, inputs: int, task: str, rngs: nnx.Rngs) -> None:
        self.hidden = linear(inputs, HEAD_WIDTH, config.precision, rngs)
        self.output = linear(HEAD_WIDTH, len(answers_of(task)), config.precision, rngs)
        self.rate, self.stream = config.dropout, 3 * config.task.index(task)
        self.logit_rate = config.dropout if config.drops_logits else 0.0

    def __call__(
        self, x: Float[Array, "view place width"], keys: PRNGKeyArray | None
    ) -> Float[Array, "view place answer"]:
        x = dropout(self.hidden(x), self.rate, keys, self.stream)
        x = dropout(nnx.gelu(x, approximate=False), self.rate, keys, self.stream + 1)
        return dropout(self.output(x).astype(jnp.float32), self.logit_rate, keys, self.stream + 2)


class PaperModel(Model):
    Settings: ClassVar[type] = parts.StandardSettings

    def __init__(self, config: Config, text_width: int, rngs: nnx.Rngs) -> None:
        self.precision = config.precision
        sees = config.uses_video or config.blank_cnn
        if config.names_frame_model:  # its vectors come with the batch
            self.frame_encoder, frame = None, frame_width(config.frame_encoder) if sees else FRAME_WIDTH
        else:
            encoder = parts.find_part("frame_encoder", config.frame_encoder, FrameEncoder)
            self.frame_encoder = encoder(config, rngs) if sees else None
            frame = FRAME_WIDTH if self.frame_encoder is None else self.frame_encoder.width
        # On black frames the CNN gives one vector, so without V that vector is learned directly.
        self.blank = None if sees else nnx.Param(jnp.zeros(FRAME_WIDTH))

        features = find_features(config.features)
        widths = Widths(
            dialogue=2 + text_width if config.uses_dialogue else 0,
            question=QUESTION_WIDTH,
            frame=frame + sum(feature.width for feature in features),
        )
        self.core = parts.find_part("core", config.core, Core)(config, widths, rngs)
        self.plan_encoder = PlanEncoder(config, rngs)

        line = widths.dialogue + sum(feature.width for feature in features if feature.per == "utterance")
        place = {"popup": QUESTION_WIDTH, "utterance": line, "view": 0, "tenth": 0}
        inputs = {task: PLANS * PLAN_UNITS + place[find_task(task).at] + config.width for task in config.task}
        self.heads = nnx.Dict({task: Head(config, inputs[task], task, rngs) for task in config.task})

    def _forward(
        self, batch: Batch, keys: PRNGKeyArray | None, state: Any = None, second: Array | None = None
    ) -> tuple[Any, Logits]:
        """The one pass behind `__call__` and `step`. With a `second`, the batch is that one live step."""
        frame_keys, head_keys = split_keys(keys, 2)
        with arithmetic(self.precision):
            timeline, places = self._timeline(batch, frame_keys).asking_for(list(self.heads))
            if second is None:
                outputs = self.core(timeline)
            else:
                state, output = self.core.step(state, timeline, second)
                outputs = jnp.tile(output, (*timeline.batch.question_step.shape, 1))
            return state, self._answer(
                batch, {at: outputs[:, rows] for at, rows in places.items()}, head_keys
            )

    def _timeline(self, batch: Batch, keys: PRNGKeyArray | None) -> Timeline:
        if batch.frame_vectors is not None:  # whose scale differs from one pretrained model to another
            return Timeline(batch, jax.nn.standardize(batch.frame_vectors)).with_features()
        if self.frame_encoder is None:
            assert self.blank is not None
            return Timeline(batch, self.blank[None, None]).with_features()
        frames = batch.frames
        if frames is None:
            frames = jnp.zeros((*batch.step_mask.shape, *FRAME_SHAPE), jnp.uint8)
        return Timeline(batch, self.frame_encoder(frames, batch.step_mask, keys)).with_features()

    def _answer(self, batch: Batch, outputs: Mapping[str, Array], keys: PRNGKeyArray | None) -> Logits:
        plan = self.plan_encoder(batch.plan, batch.plan_nodes)[:, None]
        inputs = {
            at: jnp.concatenate([plan.repeat(output.shape[1], 1), *place_inputs(batch, at), output], -1)
            for at, output in outputs.items()
        }
        return {task: head(inputs[find_task(task).at], keys) for task, head in self.heads.items()}

    def __call__(self, batch: Batch, keys: PRNGKeyArray | None = None) -> Logits:
        return self._forward(batch, keys)[1]

    def start(self, capacity: int) -> Any:
        return self.core.start(capacity)

    def step(self, state: Any, batch: Batch, second: Array) -> tuple[Any, Logits]:
        return self._forward(batch, None, state, second)

    def hidden_states(self, batch: Batch) -> Steps:
        """The core's output at every step."""
        seconds = jnp.broadcast_to(jnp.arange(batch.step_mask.shape[1]), batch.step_mask.shape)
        with arithmetic(self.precision):
            return self.core(self._timeline(batch, None).asking_at(seconds))[
                :, batch.question_step.shape[1] :
            ]

    def attention_weights(self, batch: Batch) -> Float[Array, "view head question step"]:
        """What each question attends to, if the core is a Transformer."""
        if not hasattr(self.core, "attention_weights"):
            raise MindCraftError(f"{type(self.core).__name__} has no attention: only core=transformer does.")
        with arithmetic(self.precision):
            return self.core.attention_weights(self._timeline(batch, None))
