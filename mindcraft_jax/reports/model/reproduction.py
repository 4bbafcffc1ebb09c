"""`reproduce`: the stages of `experiments/reproduction.py`, and then the report."""

import logging
import os
from typing import Any

from mindcraft_jax.experiments.reproduction import Reproduction
from mindcraft_jax.experiments.verdict import Verdict
from mindcraft_jax.game.formats.options import DEFAULT_OPTIONS, ReadOptions
from mindcraft_jax.reports.model.report import report

_log = logging.getLogger(__name__)


def reproduce(
    workdir: str | os.PathLike[str],
    /,
    *,
    games: str | os.PathLike[str] | None = None,
    anyway: bool = False,
    allow_cpu: bool = False,
    accept_changes: bool = False,
    options: ReadOptions = DEFAULT_OPTIONS,
    ray: str | None = None,
    ray_device: str | None = None,
    **overrides: Any,
) -> Verdict:
    """Downloads, checks and builds the paper's games, trains Table 2, and writes the report.

    Args:
        workdir: A local folder for all of it. Whatever is already done there is not done again.
        games: The authors' release, if it is already on disk. The default is to download it.
        anyway: Trains on any games that can be read. Unless they are the paper's, Table 2 gets no verdict.
        allow_cpu: Trains on a CPU even if that should take more than a day.
        accept_changes: Goes on with today's code, if that of the runs in the folder has been edited.
        options: How the games are read.
        ray: The address of a Ray cluster to train on, or `local` to start one on this machine.
        ray_device: `gpu`, `tpu` or `cpu`. The default is the first of these that the cluster has.
        **overrides: Settings to change, as for `sweep`. Any that changes a run rules out a verdict.

    Returns:
        The verdict, which prints as a table. Its `reproduced` is True, False, or None if it is undecided.
    """
    work = Reproduction(workdir, games, options, overrides, anyway=anyway)
    with work.opened(ray, ray_device) as workers:
        work.prepare(workers, allow_cpu=allow_cpu or ray_device == "cpu")
        verdict = work.train(ray, workers.platform if ray else None, accept_changes=accept_changes)
        if verdict.cells:
            _log.info("Writing the report")
            # The report runs the models, so on a cluster a worker writes it.
            _log.info("The report is %s", workers.call(report, work.runs, work.root / "report"))
    return verdict
