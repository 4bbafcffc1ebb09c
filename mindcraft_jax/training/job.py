"""Checks one run's settings, opens its data and its folder, and hands them to the trainer."""

import logging
import threading
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import jax
from jax.sharding import Mesh

from mindcraft_jax.config.config import Config
from mindcraft_jax.data.feed import Feed, bytes_of
from mindcraft_jax.data.prepared import PreparedData, why_untrainable
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.types import Game
from mindcraft_jax.runs.ancestry import belief_runs, refuse_leaked_beliefs
from mindcraft_jax.runs.clearing import clear_runs
from mindcraft_jax.runs.folder import DataRecord, RunFolder, RunRecord, describe_data, with_absolute_paths
from mindcraft_jax.training import hosts
from mindcraft_jax.training.callbacks import OnEpoch
from mindcraft_jax.training.continuing import (
    continued_record,
    has_ended,
    has_only_best_weights,
    write_accepted,
)
from mindcraft_jax.training.devices import (
    OutOfMemory,
    check_fits,
    is_out_of_memory,
    make_mesh,
    memory_bytes,
    padded_rows,
)
from mindcraft_jax.training.model_probe import training_pin
from mindcraft_jax.training.optimizer import with_decay_updates
from mindcraft_jax.training.preflight import check_configs
from mindcraft_jax.training.process import Profile
from mindcraft_jax.training.programs import programs_for
from mindcraft_jax.training.run import Run
from mindcraft_jax.training.train import fit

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

    def describe_data(self, data: PreparedData) -> DataRecord:
        return describe_data(data, self.training_games, self.validation_games)


def train_job(
    job: Job, data: PreparedData, devices: Sequence[jax.Device], terminated: threading.Event
) -> None:
    if has_only_best_weights(job.folder) and is_done(job, data):
        return _log.info("Already finished: %s", job.folder.path)
    config = with_absolute_paths(job.config)
    mesh = make_mesh(config.batch_size, devices)
    training, validation = _feeds(job, data, mesh)
    if config.early_stopping and not validation.views:
        _log.warning(
            "No validation game has answers, so all %d epochs run and the last is kept.", config.epochs
        )
    text_width = training.encoder.text_width
    record = RunRecord(config, text_width, job.describe_data(data))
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


def _feeds(job: Job, data: PreparedData, mesh: Mesh) -> tuple[Feed, Feed]:
    """Returns the training and validation feeds, or refuses a job that could not be trained."""
    config = with_absolute_paths(job.config)
    refuse_leaked_beliefs(config, data.dataset, job.training_games, job.validation_games)
    training = data.feed(config, job.training_games, training=True)
    largest = training.shapes(training.size(range(len(training.views))), 1)
    rows = padded_rows(config.batch_size, mesh) // mesh.size
    check_fits(f"A batch of {config.batch_size} views", rows * bytes_of(largest), memory_bytes(mesh))
    return training, data.feed(config, job.validation_games)


def is_done(job: Job, data: PreparedData) -> bool:
    """Says whether exactly this run has ended in its folder. Another run there is an error."""
    return has_ended(job.folder, with_absolute_paths(job.config), job.describe_data(data), data)


def check_flags(*, overwrite: bool, accept_changes: bool, shared: bool = False) -> None:
    """Refuses flags that contradict each other. `shared` says that other processes train in the folder."""
    if overwrite and accept_changes:
        raise MindCraftError("--overwrite trains afresh and --accept-changes goes on, so give only one.")
    if overwrite and shared:
        raise MindCraftError(
            "With --overwrite, each of several processes would remove the others' runs. Use another "
            "--workdir, or delete this one before you start them."
        )


def prepare_jobs(jobs: Sequence[Job], data: PreparedData, *, accept_changes: bool = False) -> None:
    """Refuses jobs that could not start or go on. Only if all can are any changes to their code accepted."""
    begun, new = [], []
    for job in {job.folder.path: job for job in jobs}.values():
        job.folder.forget_record()  # another process may have been here since
        if job.folder.holds_saved_work():
            config, games = with_absolute_paths(job.config), job.describe_data(data)
            begun.append(
                (job.folder, continued_record(job.folder, config, games, data, accept=accept_changes))
            )
        else:
            new.append(job)
    _check_can_start(new, data)
    write_accepted(begun)
    if new and (unpinned := [folder for folder, record in begun if "training" not in record.pins]):
        _log.warning(
            "An earlier release began %s, so a later edit to the loss or the optimiser cannot be found. "
            "If you have made one, train in another --workdir, or its runs will be pooled with the new ones.",
            unpinned[0].path,
        )


def clear_for_overwrite(jobs: Sequence[Job], data: PreparedData, homes: Sequence[RunFolder]) -> None:
    """Removes the runs in `homes`, once it is sure that these jobs can be trained in their place."""
    for job in _check_can_start(jobs, data):
        config = with_absolute_paths(job.config)
        parents = [RunFolder(config.init_from)] if config.init_from else []
        for needed in (*parents, *belief_runs(config.belief_run)):
            if any(needed.path.is_relative_to(home.path) for home in homes):
                raise MindCraftError(f"--overwrite would remove {needed.path}, which this run needs.")
        training, _ = _feeds(job, data, make_mesh(config.batch_size, jax.devices()))
        training_pin(config, training.encoder.text_width)  # tracing finds a mistake in an edited model
    clear_runs(homes)


def _check_can_start(jobs: Sequence[Job], data: PreparedData) -> list[Job]:
    """Refuses settings with which a new run could not start, and returns one job for each setting."""
    for job in jobs:
        job.folder.refuse_foreign_files()
    tried = {replace(job.config, seed=0): job for job in jobs}
    for job in tried.values():
        config = with_absolute_paths(job.config)
        refuse_leaked_beliefs(config, data.dataset, job.training_games, job.validation_games)
        if cause := next(why_untrainable(config, job.training_games), None):
            raise MindCraftError(cause)
    check_configs([job.config for job in tried.values()], data.dataset.text_cache_dir)
    return list(tried.values())
