"""The paper's model (section 5 and appendix A.2). Start at `PaperModel.__call__`, near the end.

Training, evaluation and live use all run this file. Edit it here, or copy it and train the copy with
`model=my_copy:PaperModel`. Where the authors' code and their text differ, it follows the code: see
`docs/reference/models.md`. Weights start as PyTorch would start them.
"""

from collections.abc import Callable
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from mindcraft_jax import Batch, Config, Core, FrameEncoder, MindCraftError, Timeline, answers_of
from mindcraft_jax.config import parts
from mindcraft_jax.models.cache import Cache, CachedCore, CachedModel
from mindcraft_jax.models.dropout import Dropout, split_keys
from mindcraft_jax.models.kernels import BlocksInTurn, Cell, scan
from mindcraft_jax.models.layers import Compute, arithmetic, contract, convolution, linear, uniform_param
from mindcraft_jax.models.timeline import Widths, head_inputs, place_width, take_rows
from mindcraft_jax.plugins import find_class

Images = Float[Array, "view step row column channel"]
Steps = Float[Array, "view step width"]
StepMask = Bool[Array, "view step"]

FRAME_WIDTH, HEAD_WIDTH = 512, 512

# The video


class BatchNorm(nnx.Module):
    """The authors train on one view at a time, so the batch to normalise over is a view's own steps."""

    def __init__(self, channels: int) -> None:
        self.scale, self.bias = nnx.Param(jnp.ones(channels)), nnx.Param(jnp.zeros(channels))
        self.mean, self.variance = nnx.BatchStat(jnp.zeros(channels)), nnx.BatchStat(jnp.ones(channels))

    def __call__(self, x: Images, mask: StepMask, training: bool) -> Images:
        x, mean, variance = x.astype(jnp.float32), self.mean[...], self.variance[...]
        if training:
            real, axes = mask[:, :, None, None, None], (1, 2, 3)
            count = jnp.maximum(real.sum(axes, keepdims=True), 1) * x.shape[2] * x.shape[3]
            mean = (x * real).sum(axes, keepdims=True) / count
            variance = (jnp.square(x - mean) * real).sum(axes, keepdims=True) / count
            views = real.any(axes, keepdims=True)
            for running, seen in ((self.mean, mean), (self.variance, variance * count / (count - 1))):
                change = views * (jax.lax.stop_gradient(seen) - running[...])
                running[...] += 0.1 * change.sum((0, *axes)) / jnp.maximum(views.sum(), 1)
        return (x - mean) * jax.lax.rsqrt(variance + 1e-5) * self.scale[...] + self.bias[...]


class ConvBlock(nnx.Module):
    def __init__(self, conv: nnx.Conv, dropout_rate: float) -> None:
        self.conv, self.rate = conv, dropout_rate
        self.before_pool, self.after_pool = BatchNorm(conv.out_features), BatchNorm(conv.out_features)

    def __call__(self, x: Images, mask: StepMask, dropout: Dropout) -> Images:
        x = dropout(self.before_pool(self.conv(x), mask, dropout.training), self.rate)
        x = nnx.max_pool(x, (2, 2), strides=(2, 2))
        x = dropout(self.after_pool(x, mask, dropout.training), self.rate)
        return nnx.relu(x)


class Cnn(FrameEncoder):
    """Three blocks take 96 x 96 pixels to 48, 12 and 3 a side, and a linear map makes one vector of those."""

    Settings = parts.CnnSettings
    width = FRAME_WIDTH

    def __init__(self, config: Config, rngs: nnx.Rngs) -> None:
        self.blocks: nnx.List[ConvBlock] = nnx.List()
        side, inputs, shapes = 96, 3, ((3, 1), (5, 2), (5, 2))
        for channels, (size, stride) in zip(config.settings_of(self).cnn_channels, shapes, strict=False):
            conv = convolution(inputs, channels, size, stride, config.precision, rngs)
            self.blocks.append(ConvBlock(conv, config.dropout))
            side, inputs = side // stride // 2, channels
        self.output = linear(inputs * side * side, self.width, config.precision, rngs)
        self.in_turn = BlocksInTurn(Compute.of(config), config.dropout)

    def __call__(self, frames: Array, mask: StepMask, keys: PRNGKeyArray | None = None) -> Steps:
        # This calls each block in turn. A fused kernel stands in for them, unless they have been edited.
        x = self.in_turn(self.blocks, frames, mask, Dropout(keys))
        x = jnp.moveaxis(x, -1, 2).reshape(*mask.shape, -1)
        return nnx.relu(self.output(x)).astype(jnp.float32)


# The steps


class StepProjection(nnx.Module):
    """A linear map of each step's dialogue, question and frame. Few steps have the first two."""

    def __init__(self, config: Config, widths: Widths, outputs: int, fan_in: int, rngs: nnx.Rngs) -> None:
        def part(inputs: int, use_bias: bool = False) -> nnx.Linear:
            return linear(inputs, outputs, config.precision, rngs, fan_in=fan_in, use_bias=use_bias)

        self.dialogue = part(widths.dialogue) if widths.dialogue else None
        self.question, self.frame = part(widths.question), part(widths.frame, use_bias=True)

    def __call__(self, timeline: Timeline) -> Steps:
        x = timeline.at_every_step(self.frame(timeline.seen)).astype(jnp.float32)
        x = timeline.spread_questions(self.question(timeline.batch.question), onto=x)
        if self.dialogue is not None:
            x = timeline.spread_utterances(self.dialogue(timeline.dialogue), onto=x)
        return x


# The recurrent cores, with PyTorch's gates. A cell's state is a tuple that begins with its output.


def lstm_cell(state: tuple[Array, ...], from_input: Array, from_state: Array) -> tuple[Array, ...]:
    write, forget, candidate, read = jnp.split(from_input + from_state, 4, -1)
    memory = nnx.sigmoid(forget) * state[1] + nnx.sigmoid(write) * jnp.tanh(candidate)
    return nnx.sigmoid(read) * jnp.tanh(memory), memory


def gru_cell(state: tuple[Array, ...], from_input: Array, from_state: Array) -> tuple[Array, ...]:
    inputs, states = jnp.split(from_input, 3, -1), jnp.split(from_state, 3, -1)
    reset, update = nnx.sigmoid(inputs[0] + states[0]), nnx.sigmoid(inputs[1] + states[1])
    return ((1 - update) * jnp.tanh(inputs[2] + reset * states[2]) + update * state[0],)


LSTM = Cell(lstm_cell, gates=4, states=2)
GRU = Cell(gru_cell, gates=3, states=1)


class RecurrentLayer(nnx.Module):
    """Runs a cell over the steps. `inputs` maps all of them to the cell's gates beforehand."""

    def __init__(self, cell: Cell, inputs: Callable, width: int, compute: Compute, rngs: nnx.Rngs) -> None:
        self.cell, self.inputs, self.compute = cell, inputs, compute
        self.kernel = uniform_param((width, cell.gates * width), width, rngs)
        self.bias = uniform_param((cell.gates * width,), width, rngs)

    def __call__(self, x: Steps | Timeline, needed: Array | None = None, cache: Cache | None = None) -> Steps:
        """Returns each step's output. If `needed` is given, the steps after that many may be left out."""
        gates = self.inputs(x).astype(jnp.float32)
        state = self.new_cache(views=len(gates)) if cache is None else cache[self]
        outputs, state = scan(self.compute, self.cell, state, gates, self.kernel[...], self.bias[...], needed)
        if cache is not None:
            cache[self] = state
        return outputs

    def new_cache(self, steps: int = 0, views: int = 1) -> tuple[Array, ...]:
        return (jnp.zeros((views, len(self.kernel))),) * self.cell.states


class Lstm(CachedCore):
    Settings = parts.RecurrentSettings
    cell = LSTM

    def __init__(self, config: Config, widths: Widths, rngs: nnx.Rngs) -> None:
        width, gates, compute = config.width, self.cell.gates * config.width, Compute.of(config)
        inputs: list[Callable] = [StepProjection(config, widths, gates, width, rngs)]
        for _ in range(1, config.settings_of(self).layers):
            inputs.append(linear(width, gates, config.precision, rngs))
        self.layers = nnx.List(RecurrentLayer(self.cell, one, width, compute, rngs) for one in inputs)

    def __call__(self, timeline: Timeline, cache: Cache | None = None) -> Float[Array, "view question width"]:
        x: Any = timeline
        for layer in self.layers:
            x = layer(x, timeline.batch.question_step.max() + 1, cache)
        return timeline.at_questions(x)


class Gru(Lstm):
    cell = GRU


# The Transformer


class Attention(nnx.Module):
    """Causal multi-head self-attention, for the queries `x` that are at the seconds `at`."""

    def __init__(self, config: Config, heads: int, rngs: nnx.Rngs) -> None:
        width, self.precision = config.width, config.precision
        xavier = 4 * width / 6  # PyTorch draws query, key and value as one (3 * width, width) matrix
        self.query = linear(width, width, config.precision, rngs, fan_in=xavier, zero_bias=True)
        self.key = uniform_param((heads, width // heads, width), xavier, rngs)  # softmax would cancel a bias
        self.value = uniform_param((heads, width, width // heads), xavier, rngs)
        self.value_bias = nnx.Param(jnp.zeros(width))
        self.output = linear(width, width, config.precision, rngs, zero_bias=True)

    def __call__(
        self, steps: Steps, rows: Int[Array, "view row"], cache: Cache | None = None
    ) -> tuple[Float[Array, "view row width"], Float[Array, "view row head step"]]:
        """Returns the output and the attention weights, for those `rows` of the steps."""
        queries = self.query(take_rows(steps, rows)).reshape(*rows.shape, len(self.key), -1)
        if cache is not None:
            steps = cache[self] = jax.lax.dynamic_update_slice_in_dim(cache[self], steps, cache.second, 1)
            rows += cache.second
        # The einsums pick their own order, so a few queries never pay for the key and value of every step.
        scores = contract("vqhd,hdw,vsw->vqhs", queries, self.key[...], steps, precision=self.precision)
        scores *= queries.shape[-1] ** -0.5
        visible = jnp.arange(steps.shape[1]) <= rows[:, :, None, None]
        weights = jax.nn.softmax(jnp.where(visible, scores, -jnp.inf))
        values = contract("vqhs,vsw,hwd->vqhd", weights, steps, self.value[...], precision=self.precision)
        x = self.output(values.reshape(*rows.shape, -1) + self.value_bias[...])
        return x.astype(jnp.float32), weights

    def new_cache(self, steps: int) -> Steps:
        return jnp.zeros((1, steps, self.query.in_features))


class ResidualBlock(nnx.Module):
    """An ordinary pre-norm Transformer block, for `residual=true`. The paper has bare attention."""

    def __init__(self, config: Config, heads: int, rngs: nnx.Rngs) -> None:
        self.norm, self.attention = nnx.LayerNorm(config.width, rngs=rngs), Attention(config, heads, rngs)
        self.feed_forward = nnx.Sequential(
            nnx.LayerNorm(config.width, rngs=rngs),
            linear(config.width, 4 * config.width, config.precision, rngs),
            nnx.gelu,
            linear(4 * config.width, config.width, config.precision, rngs),
        )

    def __call__(self, steps: Steps, rows: Array, cache: Cache | None = None) -> tuple[Array, Array]:
        x, weights = self.attention(self.norm(steps), rows, cache)
        x += take_rows(steps, rows)
        return x + self.feed_forward(x), weights


CAUSAL_PERIODS = (32, 64, 128, 256, 512, 1024, 2048, 4096)


def position_signal(protocol: str, seconds: Int[Array, " step"], game_steps: Int[Array, " view"]) -> Steps:
    """Encodes the time. The paper's one period is the game's length, which gives away how near its end is."""
    if protocol == "paper":
        periods = jnp.maximum(game_steps, 1)[:, None, None]
    else:
        periods = jnp.tile(jnp.array(CAUSAL_PERIODS), (len(game_steps), 1, 1))
    angles = 2 * jnp.pi * (seconds[:, None] % periods) / periods
    return jnp.concatenate([jnp.sin(angles), jnp.cos(angles)], -1)


class Transformer(CachedCore):
    Settings = parts.TransformerSettings

    def __init__(self, config: Config, widths: Widths, rngs: nnx.Rngs) -> None:
        settings, self.protocol = config.settings_of(self), config.protocol
        positions = 2 if config.protocol == "paper" else 2 * len(CAUSAL_PERIODS)
        if config.width % settings.attention_heads or config.width <= positions:
            raise MindCraftError(
                f"The Transformer's width must be a multiple of {settings.attention_heads} (its "
                f"attention_heads) and above {positions}, not {config.width}."
            )
        # Without D the authors keep their weights for BERT's 1,026 inputs, which count in the initial scale.
        fan_in = (widths.dialogue or 1026) + widths.question + widths.frame
        self.inputs = StepProjection(config, widths, config.width - positions, fan_in, rngs)
        layer = ResidualBlock if settings.residual else Attention
        self.layers = nnx.List(layer(config, settings.attention_heads, rngs) for _ in range(settings.layers))
        self.final_norm = nnx.LayerNorm(config.width, rngs=rngs) if settings.residual else None

    def __call__(
        self, timeline: Timeline, cache: Cache | None = None, *, return_weights: bool = False
    ) -> Array:
        batch, steps = timeline.batch, jnp.arange(timeline.batch.step_mask.shape[1])
        seconds = steps if cache is None else steps + cache.second
        positions = position_signal(self.protocol, seconds, batch.game_steps)
        x = jnp.concatenate([positions, self.inputs(timeline)], -1)
        for layer in self.layers:
            # The last layer's output is needed only at the questions.
            rows = batch.question_step if layer is self.layers[-1] else jnp.tile(steps, (len(x), 1))
            x, weights = layer(x, rows, cache)
        if self.final_norm is not None:
            x = self.final_norm(x)
        return weights.swapaxes(1, 2) if return_weights else x


# The plan and the answers


class PlanEncoder(nnx.Module):
    """Three GRUs read the full plan, player 1's and player 2's, a node at a time."""

    plans, units, node_width = 3, 32, 81

    def __init__(self, config: Config, rngs: nnx.Rngs) -> None:
        def make_gru(key: PRNGKeyArray) -> RecurrentLayer:
            rngs = nnx.Rngs(key)
            inputs = linear(self.node_width, GRU.gates * self.units, "float32", rngs, fan_in=self.units)
            return RecurrentLayer(GRU, inputs, self.units, Compute.of(config, "float32"), rngs)

        self.grus = jax.vmap(make_gru)(jax.random.split(rngs.params(), self.plans))

    def __call__(self, plans: Float[Array, "view 3 node 81"], nodes: Int[Array, "view 3"]) -> Array:
        """Returns the last states, side by side. A plan of no nodes, as an unseen one is, gives zeros."""
        states = jax.vmap(RecurrentLayer.__call__, in_axes=(0, 1), out_axes=1)(self.grus, plans)
        is_last = jnp.arange(plans.shape[2]) == nodes[..., None] - 1
        return (states * is_last[..., None]).sum(2).reshape(len(plans), -1)


class Head(nnx.Module):
    def __init__(self, config: Config, inputs: int, task: str, rngs: nnx.Rngs) -> None:
        self.hidden = linear(inputs, HEAD_WIDTH, config.precision, rngs)
        self.output = linear(HEAD_WIDTH, len(answers_of(task)), config.precision, rngs)
        self.rate, self.logit_rate = config.dropout, config.dropout if config.drops_logits else 0.0

    def __call__(self, x: Float[Array, "view place width"], dropout: Dropout) -> Array:
        x = dropout(self.hidden(x), self.rate)
        x = dropout(nnx.gelu(x, approximate=False), self.rate)
        return dropout(self.output(x).astype(jnp.float32), self.logit_rate)


class PaperModel(CachedModel):
    Settings: ClassVar[type] = parts.StandardSettings

    def __init__(self, config: Config, text_width: int, rngs: nnx.Rngs) -> None:
        self.tasks, self.precision = config.task, config.precision
        sees = config.uses_video or config.blank_cnn
        encoder = None
        if sees and not config.frame_model:  # a pretrained model's vectors come with the batch
            make_encoder = find_class("frame_encoder", config.frame_encoder, {"cnn": Cnn}, FrameEncoder)
            encoder = make_encoder(config, rngs)
        self.frame_encoder = encoder
        # On black frames the CNN gives one vector, so without video that vector is learned directly.
        self.blank = None if sees else nnx.Param(jnp.zeros(FRAME_WIDTH))

        widths = Widths.of(config, text_width, FRAME_WIDTH if encoder is None else encoder.width)
        cores = {"lstm": Lstm, "gru": Gru, "transformer": Transformer}
        self.core = find_class("core", config.core, cores, Core)(config, widths, rngs)
        self.plan_encoder = PlanEncoder(config, rngs)
        shared = PlanEncoder.plans * PlanEncoder.units + config.width
        inputs = {task: shared + place_width(config, widths, task) for task in self.tasks}
        self.heads = nnx.Dict({task: Head(config, inputs[task], task, rngs) for task in self.tasks})

    def __call__(
        self, batch: Batch, keys: PRNGKeyArray | None = None, cache: Cache | None = None
    ) -> dict[str, Float[Array, "view place answer"]]:
        """Returns each task's logits. With `keys` it is training, and with a `cache` one live second."""
        frame_keys, head_keys = split_keys(keys, 2)
        with arithmetic(self.precision):
            timeline, places = self.timeline(batch, frame_keys).with_places_of(self.tasks)
            x = self.core(timeline) if cache is None else cache.step(self.core, timeline)
            plan = self.plan_encoder(batch.plan, batch.plan_nodes)
            logits, dropout = {}, Dropout(head_keys)
            for task in self.tasks:
                logits[task] = self.heads[task](head_inputs(batch, task, plan, x[:, places[task]]), dropout)
            return logits

    def timeline(self, batch: Batch, keys: PRNGKeyArray | None = None) -> Timeline:
        """Encodes the frames, and sets them beside the dialogue and the questions."""
        if self.blank is not None:
            return Timeline.of(batch, self.blank[None, None])
        if self.frame_encoder is None:  # a pretrained model's vectors, whose scale varies with the model
            return Timeline.of(batch, jax.nn.standardize(jnp.asarray(batch.frame_vectors)))
        black = jnp.zeros((*batch.step_mask.shape, 96, 96, 3), jnp.uint8)
        frames = black if batch.frames is None else batch.frames
        return Timeline.of(batch, self.frame_encoder(frames, batch.step_mask, keys))

    def hidden_states(self, batch: Batch) -> Steps:
        """Returns the core's output at every step."""
        seconds = jnp.broadcast_to(jnp.arange(batch.step_mask.shape[1]), batch.step_mask.shape)
        with arithmetic(self.precision):
            return self.core(self.timeline(batch).with_questions_at(seconds))[:, -seconds.shape[1] :]

    def attention_weights(self, batch: Batch) -> Float[Array, "view head question step"]:
        """Returns what each question attends to in the Transformer's last layer."""
        if not isinstance(self.core, Transformer):
            raise MindCraftError(f"{type(self.core).__name__} has no attention: only core=transformer does.")
        with arithmetic(self.precision):
            return self.core(self.timeline(batch), return_weights=True)
