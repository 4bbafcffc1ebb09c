"""What a causal model would have answered to each of a game's questions, had it been put at each second."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from mindcraft_jax.data.batch import Batch
from mindcraft_jax.data.encoding import ViewEncoder
from mindcraft_jax.data.prepared import PreparedData
from mindcraft_jax.evaluation.trained import start_computing
from mindcraft_jax.game.types import Game
from mindcraft_jax.game.views import View
from mindcraft_jax.models.network import Network, Weights
from mindcraft_jax.runs.folder import RunFolder
from mindcraft_jax.tasks.registry import find_task
from mindcraft_jax.training.checkpoints import load_best
from mindcraft_jax.training.dependencies import check_pins

Trace = Float[np.ndarray, "second question answer"]


class _WholeGameEncoder(ViewEncoder):
    def steps(self, view: View) -> int:
        return view.steps


class Tracer:
    """Serves runs that differ only in their weights, such as the folds of a cross-validation."""

    def __init__(self, run: RunFolder, data_dir: str) -> None:
        start_computing()
        self._data = PreparedData(data_dir)
        check_pins(run, self._data)
        self._network = Network(run.record.config, run.record.text_width)
        self._follow = jax.jit(partial(_follow, self._network), static_argnums=(2, 3))

    def trace(self, run: RunFolder, games: Sequence[Game]) -> Iterator[tuple[View, dict[str, Trace]]]:
        """Yields each view's traces by task. At a question's own second, a trace equals the prediction."""
        weights = jax.device_put(load_best(run, self._network))
        feed = self._data.feed(run.record.config, games)
        encoder = _WholeGameEncoder(**vars(feed.encoder))
        for view in filter(lambda view: view.questions, feed.views):
            lines = _most_at_once((line.second for line in view.utterances), 8)
            popups = _most_at_once((question.step for question in view.questions), 2)
            traces = jax.device_get(self._follow(weights, encoder.encode(view).batch, lines, popups))
            yield view, {task: trace[: view.steps, : len(view.questions)] for task, trace in traces.items()}


def _most_at_once(seconds: Iterable[int], multiple: int) -> int:
    """Counts the most events in one second, rounded up because each size compiles a new program."""
    return -(-max(Counter(seconds).values(), default=1) // multiple) * multiple


def _follow(network: Network, weights: Weights, batch: Batch, lines: int, popups: int) -> dict[str, Array]:
    """Steps through one view. Each second, every question is put to a copy of the state."""
    tasks = [task for task in map(find_task, network.config.task) if task.at == "popup"]
    steps, questions = batch.step_mask.shape[1], jnp.arange(batch.question.shape[1])

    def advance(second: Array, so_far: tuple) -> tuple:
        state, traces = so_far
        now, asked = (
            _one_second(batch, second, lines),
            batch.question_mask[0] & (batch.question_step[0] == second),
        )

        def step(rows: Array) -> tuple:
            with network.arithmetic():
                return network.model(weights).step(state, _with_questions(now, rows), second)

        def ask(question: Array) -> dict[str, Array]:
            _, logits = step(jnp.append(question, _rows(asked & (questions != question), popups)))
            return {task.name: task.probabilities(logits[task.name])[0, 0] for task in tasks}

        traces = jax.tree.map(lambda trace, new: trace.at[second].set(new), traces, jax.vmap(ask)(questions))
        return step(_rows(asked, popups))[0], traces

    empty = {task.name: jnp.zeros((steps, len(questions), len(task.answers))) for task in tasks}
    return jax.lax.fori_loop(0, batch.step_mask.sum(), advance, (network.model(weights).start(steps), empty))[
        1
    ]


def _one_second(batch: Batch, second: Array, lines: int) -> Batch:
    said = _rows(batch.utterance_mask[0] & (batch.utterance_step[0] == second), lines)
    now = _take(_take(batch, "step", second[None]), "utterance", said)
    return now._replace(utterance_step=jnp.zeros_like(now.utterance_step))


def _with_questions(batch: Batch, rows: Int[Array, " row"]) -> Batch:
    return _take(batch, "question", rows)._replace(question_step=jnp.zeros((1, len(rows)), jnp.int32))


def _rows(chosen: Bool[Array, " row"], count: int) -> Int[Array, " count"]:
    """Returns the chosen rows, and then rows beyond the end, which `_take` reads as padding."""
    return jnp.flatnonzero(chosen, size=count, fill_value=len(chosen))


def _take(batch: Batch, axis: str, rows: Array) -> Batch:
    """Selects `rows` from every field of the batch whose annotation has that `axis`."""
    fields = (name for name, shape in Batch.__annotations__.items() if f"view {axis}" in str(shape))
    take = partial(jnp.take, indices=rows, axis=1, mode="fill", fill_value=0)
    return batch._replace(**jax.tree.map(take, {name: getattr(batch, name) for name in fields}))
