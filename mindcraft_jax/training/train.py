"""The trainer. `fit` is the whole of it; what a run writes is in `run`, and many runs in `scheduling`."""

import logging
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np
from etils import epath

from mindcraft_jax.config.config import Config
from mindcraft_jax.data.feed import Feed, bytes_of
from mindcraft_jax.data.prepared import PreparedData, why_untrainable
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.types import Game
from mindcraft_jax.runs.ancestry import refuse_leaked_beliefs
from mindcraft_jax.runs.folder import RunFolder, RunRecord, describe_data, with_absolute_paths
from mindcraft_jax.tasks.scores import mean_score
from mindcraft_jax.training import hosts
from mindcraft_jax.training.callbacks import OnEpoch, find_callback
from mindcraft_jax.training.continuing import has_ended, has_only_best_weights
from mindcraft_jax.training.devices import (
    OutOfMemory,
    check_fits,
    is_out_of_memory,
    make_mesh,
    memory_bytes,
    padded_rows,
    replicate,
)
from mindcraft_jax.training.inference import predict_views
from mindcraft_jax.training.optimizer import with_decay_updates
from mindcraft_jax.training.preflight import check_configs, check_model
from mindcraft_jax.training.process import Profile, termination_request
from mindcraft_jax.training.programs import Programs, programs_for
from mindcraft_jax.training.progress import epoch_batches
from mindcraft_jax.training.run import Run

UPDATES_A_SYNC = 10
"""Updates are queued on the device, and the host waits for their losses only this often."""

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """One run to train."""

    config: Config
    folder: RunFolder
    training_games: Sequence[Game]
    validation_games: Sequence[Game]
    label: str = ""
    """Tells its lines of the log from those of other runs."""
    profile: bool = False
    on_epoch: OnEpoch | None = None


def train(
    config: Config,
    data_dir: epath.PathLike,
    workdir: epath.PathLike,
    *,
    profile: bool = False,
    on_epoch: OnEpoch | str | None = None,
) -> dict[str, Any]:
    """Trains on the dataset's `train` split. A run that is already in the folder is resumed or extended.

    Args:
        config: The run's settings, from `load_config`.
        data_dir: The dataset that `build` wrote.
        workdir: A folder or `gs://` path for the run's checkpoints, metrics and result.
        profile: Writes a trace of the first updates, for XProf.
        on_epoch: A function, or `module:function`, that is given each epoch's metrics.

    Returns:
        The content of the run's `result.json`.
    """
    hosts.join_cluster()
    hosts.warn_of_idle_devices(config.batch_size)
    with hosts.all_hosts().propagate_errors():
        data, folder = PreparedData(data_dir), RunFolder(workdir)
        games = data.dataset.games("train"), data.dataset.games("validation")
        job = Job(config, folder, *games, profile=profile, on_epoch=find_callback(on_epoch))
        if config.init_from:  # `train_job` finds every other mistake before it writes
            check_jobs([job], data)
    with termination_request() as terminated:
        train_job(job, data, jax.devices(), terminated)
    return folder.finished() or {}


def train_job(
    job: Job, data: PreparedData, devices: Sequence[jax.Device], terminated: threading.Event
) -> None:
    if has_only_best_weights(job.folder) and is_done(job, data):
        return _log.info("Already finished: %s", job.folder.path)
    config = with_absolute_paths(job.config)
    mesh = make_mesh(config.batch_size, devices)
    check_model(config, mesh)  # before any text is encoded
    refuse_leaked_beliefs(config, data.dataset, job.training_games, job.validation_games)
    training = data.feed(config, job.training_games, training=True)
    validation = data.feed(config, job.validation_games)
    if config.early_stopping and not validation.views:
        _log.warning(
            "No validation game has answers, so all %d epochs run and the last is kept.", config.epochs
        )
    largest = training.shapes(training.size(range(len(training.views))), 1)
    rows = padded_rows(config.batch_size, mesh) // mesh.size
    check_fits(f"A batch of {config.batch_size} views", rows * bytes_of(largest), memory_bytes(mesh))

    text_width = 0 if training.encoder.vectors is None else training.encoder.vectors.width
    record = RunRecord(config, text_width, describe_data(data, job.training_games, job.validation_games))
    programs = programs_for(with_decay_updates(config, len(training.views)), text_width, mesh)
    team = hosts.Hosts.of(mesh)
    profile = Profile(job.folder.tensorboard, job.profile and team.is_leader)
    while True:
        try:
            with closing(Run(job.folder, record, data, team, terminated, job.label, job.on_epoch)) as run:
                return fit(run, programs, training, validation, profile)
        except Exception as error:
            if isinstance(error, OutOfMemory) or not is_out_of_memory(error):
                raise
            if mesh.is_multi_process or not data.device_cache.evict(mesh.local_devices):
                raise OutOfMemory(f"The run in {job.folder.path} ran out of memory.") from error
            _log.info("Out of memory, so going on from the last checkpoint with no views kept on the device")


def fit(run: Run, programs: Programs, training: Feed, validation: Feed, profile: Profile) -> None:
    config, mesh = run.config, programs.mesh
    state, seed = run.open(programs), replicate(np.int32(config.seed), mesh)
    rows = padded_rows(config.batch_size, mesh)

    while not run.finished:
        # An epoch's order follows from the seed, so a resumed run skips what it has done.
        batches = epoch_batches(
            len(training.views), config.batch_size, config.seed, run.progress.epochs, rows
        )
        remaining = batches[run.progress.step - run.progress.epochs * len(batches) :]
        sizes = sorted(set(map(training.size, remaining)))
        programs.update.prepare(training.shapes(size, rows) for size in sizes)

        examples = profile.traced(training.stream(remaining, programs.by_view))
        with closing(examples), run.progress_bar(len(batches), len(remaining)):
            losses, since = [], time.monotonic()
            for done, example in enumerate(examples, 1):
                state, loss = programs.update(example, state, seed)
                losses.append(loss)
                if len(losses) == UPDATES_A_SYNC or done == len(remaining) or run.stopping:
                    run.count_updates(np.array(jax.device_get(losses)).tolist(), time.monotonic() - since)
                    if done < len(remaining):
                        run.save_if_due(state)
                    losses, since = [], time.monotonic()

        predictions = predict_views(programs, state.weights, validation)
        run.end_epoch(len(batches), {task: mean_score(task, [predictions]) for task in config.task}, state)


def is_done(job: Job, data: PreparedData) -> bool:
    """Whether exactly this run has ended in its folder. Another run there is an error."""
    record = describe_data(data, job.training_games, job.validation_games)
    return has_ended(job.folder, with_absolute_paths(job.config), record, data)


def check_jobs(jobs: Iterable[Job], data: PreparedData) -> None:
    """Refuses settings with which a new run could not start. It tries one job of each, without writing."""
    new = {replace(job.config, seed=0): job for job in jobs if not job.folder.holds_saved_work()}
    for job in new.values():
        config = with_absolute_paths(job.config)
        refuse_leaked_beliefs(config, data.dataset, job.training_games, job.validation_games)
        if cause := next(why_untrainable(config, job.training_games), None):
            raise MindCraftError(cause)
    check_configs(new, data.dataset.text_cache_dir)
