"""Trains one run on the dataset's splits, and stores its scores."""

from typing import Any

import jax
from etils import epath

from mindcraft_jax.config.config import Config
from mindcraft_jax.data.prepared import PreparedData
from mindcraft_jax.evaluation.scoring import held_out_splits, score_unless_stored
from mindcraft_jax.runs.folder import RunFolder
from mindcraft_jax.runs.lookup import scores_folder
from mindcraft_jax.runs.scores import SCORED_SPLITS
from mindcraft_jax.training import hosts
from mindcraft_jax.training.callbacks import OnEpoch, find_callback
from mindcraft_jax.training.job import Job, check_flags, clear_for_overwrite, prepare_jobs, train_job
from mindcraft_jax.training.process import termination_request


def train(
    config: Config,
    data_dir: epath.PathLike,
    workdir: epath.PathLike,
    *,
    profile: bool = False,
    on_epoch: OnEpoch | str | None = None,
    overwrite: bool = False,
    accept_changes: bool = False,
) -> dict[str, Any]:
    """Trains on the dataset's `train` split. A run that is already in the folder is resumed or extended.

    It ends by storing the best checkpoint's scores and predictions on the validation and test splits.

    Args:
        config: The run's settings, from `load_config`.
        data_dir: The dataset that `build` wrote.
        workdir: A folder or `gs://` path for the run's checkpoints, metrics and result.
        profile: Writes a trace of the first updates, for XProf.
        on_epoch: A function, or `module:function`, that is given each epoch's metrics.
        overwrite: Trains afresh, in place of the run that is in the folder.
        accept_changes: Goes on with today's code, if the run's has been edited.

    Returns:
        The content of the run's `result.json`.
    """
    check_flags(overwrite=overwrite, accept_changes=accept_changes)
    hosts.join_cluster()
    hosts.warn_of_idle_devices(config.batch_size)
    team = hosts.all_hosts()
    with team.propagate_errors():
        data, folder = PreparedData(data_dir), RunFolder(workdir)
        games = data.dataset.games("train"), data.dataset.games("validation")
        job = Job(config, folder, *games, profile=profile, on_epoch=find_callback(on_epoch))
        for split in SCORED_SPLITS:  # someone's file in the way of the scores is refused before any training
            scores_folder(folder, split, None)
    if overwrite:
        # A folder of other runs may have been named by mistake, so only a run in it directly is removed.
        own = [folder] if folder.holds_a_run() else []
        team.run_on_leader(lambda: clear_for_overwrite([job], data, own))
    else:
        team.run_on_leader(lambda: prepare_jobs([job], data, accept_changes=accept_changes))
    folder.forget_record()
    with termination_request() as terminated:
        train_job(job, data, jax.devices(), terminated)
    splits = held_out_splits(config, data)
    team.run_on_leader(lambda: [score_unless_stored(folder, split, data) for split in splits])
    return folder.finished() or {}
