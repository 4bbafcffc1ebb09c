"""The trainer: `train_step` makes one update, and `fit` is the loop that calls it.

`job.py` checks a run and opens its data, and `run.py` writes its logs and checkpoints.
"""

import time
from contextlib import closing
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, PRNGKeyArray

from mindcraft_jax.data.batch import Example
from mindcraft_jax.data.feed import Feed
from mindcraft_jax.models.network import Network, Weights
from mindcraft_jax.tasks.losses import weighted_loss
from mindcraft_jax.tasks.registry import find_task
from mindcraft_jax.tasks.scores import mean_score
from mindcraft_jax.training.devices import padded_rows, replicate
from mindcraft_jax.training.inference import predict_views
from mindcraft_jax.training.optimizer import TrainState, is_frozen, make_optimizer
from mindcraft_jax.training.process import Profile
from mindcraft_jax.training.programs import Programs
from mindcraft_jax.training.progress import epoch_batches

if TYPE_CHECKING:  # a run pins `train_step`, and so imports this module
    from mindcraft_jax.training.run import Run

UPDATES_PER_SYNC = 10
"""Updates are queued on the device, and the host waits for their losses only this often."""


def train_step(
    network: Network, state: TrainState, example: Example, key: PRNGKeyArray, axis: str | None = None
) -> tuple[TrainState, Float[Array, ""]]:
    """Makes one update, and returns the next state and the loss before it. It is a pure function.

    The loss is a mean over tasks, of a mean over views, of the task's mean loss over a view's
    places, or with `loss_over=answers` over all of the batch's places.
    `axis` names the mesh axis along which the batch is split, if it is.
    """

    def total(values: Array) -> Array:
        return values if axis is None else jax.lax.psum(values, axis)

    views = len(example.batch.step_mask)
    # A key belongs to a row of the whole batch, so the number of devices changes no mask.
    rows = jnp.arange(views) + (0 if axis is None else jax.lax.axis_index(axis) * views)
    update_key = jax.random.fold_in(key, state.step)
    model_keys, loss_keys = jax.vmap(
        lambda row: jax.random.split(jax.random.fold_in(update_key, row)), out_axes=1
    )(rows)

    shares = {}
    for task in network.config.task:
        counted = find_task(task).counted(example.targets[task], loss_keys)
        if network.config.loss_over == "answers":
            among = total(counted.sum())
        else:
            among = counted.sum(1, keepdims=True) * total(counted.any(1).sum())
        shares[task] = counted / jnp.maximum(among, 1)

    def keep_frozen(new: dict[str, Array], old: dict[str, Array]) -> dict[str, Array]:
        return {name: old[name] if is_frozen(network.config, name) else new[name] for name in old}

    def local_loss(params: dict[str, Array]) -> tuple[Array, dict[str, Array]]:
        params = keep_frozen(params, state.weights.params)
        logits, stats = network.apply(state.weights._replace(params=params), example.batch, model_keys)
        return weighted_loss(logits, example.targets, shares), stats

    (loss, stats), gradient = jax.value_and_grad(local_loss, has_aux=True)(state.weights.params)
    if axis is not None:
        real = example.batch.step_mask.any(1).sum()

        def averaged(old: Array, new: Array) -> Array:
            """Averages a statistic over the devices by its change, so that a constant stays exact."""
            if not jnp.issubdtype(old.dtype, jnp.floating):
                return new
            return old + (total((new - old) * real) / jnp.maximum(total(real), 1)).astype(old.dtype)

        stats = jax.tree.map(averaged, state.weights.stats, stats)
    updates, optimizer = make_optimizer(network.config).update(
        total(gradient), state.optimizer, state.weights.params
    )
    params = optax.apply_updates(state.weights.params, updates)
    weights = Weights._make(map(keep_frozen, (params, stats), state.weights))
    return TrainState(weights, optimizer, state.step + 1), total(loss)


def fit(run: "Run", programs: Programs, training: Feed, validation: Feed, profile: Profile) -> None:
    """Trains until the run's stopping rule is met, from its last checkpoint if it has one."""
    config, mesh = run.config, programs.mesh
    state, seed = run.open(programs), replicate(np.int32(config.seed), mesh)
    step, rows = programs.jit(train_step), padded_rows(config.batch_size, mesh)
    run.rescore_best_if_edited(
        lambda best: validate(programs, replicate(best, mesh), programs.pad_if_faster(validation))
    )

    while not run.finished:
        epoch, views = run.progress.epochs, len(training.views)
        feed, held_out = (
            programs.pad_if_faster(one, views_before=epoch * views) for one in (training, validation)
        )
        # An epoch's order follows from the seed, so a resumed run skips what it has done.
        batches = epoch_batches(views, config.batch_size, config.seed, epoch, rows)
        remaining = batches[run.progress.step - epoch * len(batches) :]
        step.prepare(feed.shapes(size, rows) for size in sorted(set(map(feed.size, remaining))))

        examples = profile.traced(feed.stream(remaining, programs.by_view))
        with closing(examples), run.progress_bar(len(batches), len(remaining)):
            losses, since = [], time.monotonic()
            for done, example in enumerate(examples, 1):
                state, loss = step(state, example, seed)
                losses.append(loss)
                if len(losses) == UPDATES_PER_SYNC or done == len(remaining) or run.stopping:
                    run.count_updates(np.array(jax.device_get(losses)).tolist(), time.monotonic() - since)
                    if done < len(remaining):
                        run.save_if_due(state)
                    losses, since = [], time.monotonic()

        run.end_epoch(len(batches), validate(programs, state.weights, held_out), state)


def validate(programs: Programs, weights: Weights, feed: Feed) -> dict[str, float]:
    """Scores each task for which the feed has answers."""
    predictions = predict_views(programs, weights, feed)
    scores = {task: mean_score(task, [predictions]) for task in programs.network.config.task}
    return {task: score for task, score in scores.items() if score is not None}
