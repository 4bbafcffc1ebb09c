"""Trains and scores every setting of a grid with every seed, on the dataset's splits or on folds."""

import logging
import os
import threading
from collections.abc import Mapping, Sequence, Set
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from etils import epath

from mindcraft_jax import storage
from mindcraft_jax.config.files import read_settings
from mindcraft_jax.data.prepared import PreparedData
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.evaluation.evaluate import with_one_code_version
from mindcraft_jax.evaluation.scoring import held_out_splits, score_unless_stored, verified_scores
from mindcraft_jax.evaluation.summary import pool_seeds
from mindcraft_jax.experiments.claims import claimed
from mindcraft_jax.experiments.cross_validation import (
    CrossValidation,
    check_holds_no_run,
    train_unless_done,
    warn_of_left_out_games,
)
from mindcraft_jax.experiments.grid import Grid, Setting, check_run_count, make_grid, worker_share
from mindcraft_jax.experiments.seed_table import (
    Selection,
    SettingResult,
    SweepResults,
    questions_of,
    refuse_foreign_sweep,
)
from mindcraft_jax.experiments.selection import inner_jobs, merge_tasks, nested_evaluation
from mindcraft_jax.runs.clearing import remove_scores
from mindcraft_jax.runs.folder import SWEEP_FILE, RunFolder, with_absolute_paths
from mindcraft_jax.runs.lookup import check_replaceable, holds_other_seeds, stored_evaluation
from mindcraft_jax.runs.scores import CROSSVAL, RUNS, SCORED_SPLITS, Evaluation
from mindcraft_jax.training.callbacks import OnEpoch, find_callback
from mindcraft_jax.training.job import Job, check_flags, clear_for_overwrite, is_done, prepare_jobs
from mindcraft_jax.training.on_ray import find_workers
from mindcraft_jax.training.scheduling import Devices, describe_failure

_Gathered = tuple[list[SettingResult], list[Selection], Evaluation | None]
"""Each setting's scores, each choice among them, and the nested evaluation that is stored for `compare`."""

_log = logging.getLogger(__name__)


def sweep(
    source: str | os.PathLike[str],
    data_dir: epath.PathLike,
    workdir: epath.PathLike,
    /,
    *,
    on_epoch: OnEpoch | str | None = None,
    ray: str | None = None,
    ray_device: str | None = None,
    overwrite: bool = False,
    accept_changes: bool = False,
    **overrides: Any,
) -> SweepResults:
    """Trains and scores every setting of a grid with every seed. Finished runs are skipped, others resumed.

    Args:
        source: A preset's name or a YAML file.
        data_dir: The dataset that `build` wrote.
        workdir: The folder for the runs, each in `SETTING/seedN`, and for `sweep.json`.
        on_epoch: A function, or `module:function`, that is given each epoch's metrics.
        ray: The address of a Ray cluster to train on, or `local` to start one on this machine.
        ray_device: `gpu`, `tpu` or `cpu`. The default is the first of these that the cluster has.
        overwrite: Trains afresh, in place of the runs that are in the folder.
        accept_changes: Goes on with today's code, if that of the runs in the folder has been edited.
        **overrides: A run's settings, and `seeds`, `folds`, `shard`, `together` and `grid.KEY`.

    Returns:
        The results, which print as a table. A run that has failed is listed in their `failures`.
    """
    root = RunFolder(workdir)
    with find_workers(ray, ray_device, root.path) as workers:
        grid = make_grid(read_settings(source), overrides)
        planned = (_OnFolds if grid.folds else _OnSplits)(grid, PreparedData(data_dir), root)
        callback = find_callback(on_epoch)
        shared = grid.shard[1] > 1 or workers.share[1] > 1
        check_flags(overwrite=overwrite, accept_changes=accept_changes, shared=shared)
        configs = {setting.name: setting.config for setting in planned.grid.settings}
        claim = partial(claimed, root.path, configs, planned.data.dataset.fingerprint, grid.folds)
        with claim() if (overwrite or accept_changes) and storage.exists(root.path) else nullcontext():
            workers.call(planned.prepare, overwrite, accept_changes)
        groups = [planned.jobs(setting, seeds) for setting, seeds in grid.share()]
        if "shard" not in overrides or "SLURM_PROCID" not in os.environ:  # a Slurm task may be told its shard
            groups = worker_share(groups, *workers.share)
        groups = [[replace(job, on_epoch=callback) for job in group] for group in groups]
        with claim():
            planned.forget_failures({job.label for group in groups for job in group})
            workers.preload(planned.data, groups)
            failures = workers.run(planned.work, groups, grid.together, keep_going=True)
            causes = {label: describe_failure(error) for label, error in failures.items()}
            return workers.call(planned.finish, causes)


class _Sweep:
    def __init__(self, grid: Grid, data: PreparedData, root: RunFolder) -> None:
        # A Ray worker has another working directory.
        settings = tuple(replace(one, config=with_absolute_paths(one.config)) for one in grid.settings)
        self.grid, self.data, self.root = replace(grid, settings=settings), data, root

    def prepare(self, overwrite: bool, accept_changes: bool) -> None:
        """Refuses a mistake, or a folder that holds other work, before anything is trained or removed."""
        check_holds_no_run(self.root)
        refuse_foreign_sweep(self.root.path)
        if self.root.runs_in("seed", "fold"):
            raise MindCraftError(f"{self.root.path} holds a cross-validation. Use another --workdir.")
        check_replaceable(self.root, CROSSVAL, RUNS)
        for setting in self.grid.settings:
            self.check_folder(setting)
        settings = self.grid.settings
        jobs = [job for setting in settings for job in self.jobs(setting, self.grid.seeds)]
        if overwrite:
            clear_for_overwrite(jobs, self.data, list(map(self.home, settings)))
            self._warn_of_dropped(self._runs_left_out(self._stored()))
            remove_scores(self.root.evaluations / CROSSVAL)
            storage.remove(self.root.path / SWEEP_FILE)
        else:  # other seeds must have these settings too, or their pooled scores would be replaced
            held = [job for setting in settings for job in self.existing_jobs(setting)]
            with self.root.results_lock() if accept_changes and held else nullcontext():  # for shards
                prepare_jobs([*jobs, *held], self.data, accept_changes=accept_changes)

    def forget_failures(self, labels: Set[str]) -> None:
        """Takes runs that are about to be tried again out of the stored list of failures."""
        if (stored := self._stored()) and labels & stored.failures.keys():
            with self.root.results_lock():
                stored = SweepResults.load(self.root.path)
                others = {label: cause for label, cause in stored.failures.items() if label not in labels}
                replace(stored, failures=others).save(self.root.path)

    def finish(self, failures: Mapping[str, str]) -> SweepResults:
        """Stores the table of what any process has finished, so the last one to get here stores all of it."""
        grid, dataset = self.grid, self.data.dataset
        labels = {job.label for setting in grid.settings for job in self.jobs(setting, grid.seeds)}
        with self.root.results_lock():
            stored = self._stored()
            known = {**(stored.failures if stored else {}), **failures}
            failures = {label: known[label] for label in sorted(labels & known.keys())}
            check_replaceable(self.root, CROSSVAL, RUNS)
            settings, selection, nested = self.gather(failures)
            facts = len(grid.seeds), dataset.official_split, dataset.simulated
            results = SweepResults(*facts, settings, failures, grid.folds, selection)
            left_out = self._runs_left_out(stored)
            if stored and left_out and self._can_keep(stored):
                _log.warning(
                    "%s keeps the results of an earlier sweep, which has runs that this one leaves out, such "
                    "as %s. `report` and `compare` read those, until you run a sweep that includes both.",
                    *(self.root.path, left_out[0]),
                )
                return results
            self._warn_of_dropped(left_out)
            if nested:
                nested.save(self.root.evaluations / CROSSVAL)
            else:
                remove_scores(self.root.evaluations / CROSSVAL)  # of the choice among an earlier grid
            results.save(self.root.path)
        return results

    def _stored(self) -> SweepResults | None:
        with suppress(MindCraftError, FileNotFoundError):
            return SweepResults.load(self.root.path)
        return None

    def _runs_left_out(self, stored: SweepResults | None) -> list[str]:
        ours = {f"{setting.name}/seed{seed}" for setting in self.grid.settings for seed in self.grid.seeds}
        earlier = stored.settings if stored else ()
        theirs = (f"{setting.name}/seed{seed}" for setting in earlier for seed in setting.seeds)
        return [run for run in theirs if run not in ours and self._holds_runs(run)]

    def _holds_runs(self, seed: str) -> bool:
        folder = RunFolder(self.root.path / seed)
        return folder.holds_a_run() or bool(folder.runs_in("fold"))

    def _can_keep(self, stored: SweepResults) -> bool:
        """Says whether the stored results still hold, and one grid could have their runs and ours."""
        axes = self.grid.settings[0].values.keys()
        return all(one.values.keys() == axes and self._still_holds(one) for one in stored.settings)

    def _still_holds(self, setting: SettingResult) -> bool:
        home = RunFolder(self.root.path / setting.name)
        with suppress(MindCraftError):
            pooled = (stored_evaluation(home, split) for split in setting.scores)
            return all(one and len(one.predictions) >= len(setting.seeds) for one in pooled)
        return False

    def _warn_of_dropped(self, left_out: Sequence[str]) -> None:
        if left_out:
            _log.warning(
                "`report` and `compare` of %s now read this sweep, which leaves out runs of an earlier one, "
                "such as %s. Those are still in the folder, and can be named one by one.",
                *(self.root.path, left_out[0]),
            )

    def store(self, setting: Setting, pooled: Evaluation, seeds: Sequence[int]) -> None:
        if not holds_other_seeds(home := self.home(setting), pooled.split, seeds, self.data.dataset):
            pooled.save(home.evaluations / pooled.split)

    def work(self, job: Job, devices: Devices, terminated: threading.Event) -> None:
        train_unless_done(self.data, job, devices, terminated)

    def home(self, setting: Setting) -> RunFolder:
        return RunFolder(self.root.path / setting.name)

    def check_folder(self, setting: Setting) -> None:
        raise NotImplementedError

    def jobs(self, setting: Setting, seeds: Sequence[int]) -> list[Job]:
        raise NotImplementedError

    def existing_jobs(self, setting: Setting) -> list[Job]:
        """Returns the jobs of the runs that are in a setting's folder, whatever their seeds."""
        raise NotImplementedError

    def gather(self, failures: Mapping[str, str]) -> _Gathered:
        """Pools the scores of the seeds that any worker has finished."""
        raise NotImplementedError


class _OnSplits(_Sweep):
    def check_folder(self, setting: Setting) -> None:
        home = self.home(setting)
        check_holds_no_run(home)
        if home.runs_in("seed", "fold"):
            raise MindCraftError(f"{home.path} holds folds. Add folds=N, or use another --workdir.")
        for split in SCORED_SPLITS:
            check_replaceable(home, split, RUNS)

    def existing_jobs(self, setting: Setting) -> list[Job]:
        held = self.home(setting).runs_in("seed").values()
        return self.jobs(setting, [run.record.config.seed for run in held])

    def jobs(self, setting: Setting, seeds: Sequence[int]) -> list[Job]:
        games = self.data.dataset.games("train"), self.data.dataset.games("validation")
        labels = {seed: f"{setting.name}/seed{seed}" for seed in seeds}
        return [
            Job(replace(setting.config, seed=seed), RunFolder(self.root.path / label), *games, label=label)
            for seed, label in labels.items()
        ]

    def work(self, job: Job, devices: Devices, terminated: threading.Event) -> None:
        super().work(job, devices, terminated)
        for split in held_out_splits(job.config, self.data):
            score_unless_stored(job.folder, split, self.data, device=devices[0])

    def gather(self, failures: Mapping[str, str]) -> _Gathered:
        return [self._pool(setting) for setting in self.grid.settings], [], None

    def _pool(self, setting: Setting) -> SettingResult:
        splits, runs, records = held_out_splits(setting.config, self.data), {}, []
        for job in self.jobs(setting, self.grid.seeds):
            found = {split: one for split in splits if (one := verified_scores(job.folder, split, self.data))}
            if len(found) == len(splits) and is_done(job, self.data):
                runs[job.config.seed] = job.folder
                records.append(found)
        scores, names = {}, [f"seed{seed}" for seed in runs]
        for split in splits if runs else ():
            each = with_one_code_version(list(runs.values()), [found[split] for found in records], self.data)
            pooled = pool_seeds(setting.config, self.data, dict(zip(names, each, strict=True)))
            self.store(setting, pooled, list(runs))
            scores[split] = pooled.scores
        return SettingResult(setting.name, setting.values, setting.config, list(runs), scores)


class _OnFolds(_Sweep):
    def __init__(self, grid: Grid, data: PreparedData, root: RunFolder) -> None:
        super().__init__(grid, data, root)
        self.plans = {
            one.name: CrossValidation(one.config, data, self.home(one), grid.folds, f"{one.name}/")
            for one in grid.settings
        }
        self.candidates: dict[object, list[str]] = {}
        for setting in grid.settings:
            self.candidates.setdefault(questions_of(setting.config), []).append(setting.name)
        for first, *_ in self.candidates.values():
            warn_of_left_out_games(self.plans[first].config, data)
        most = max(len(self.jobs(setting, grid.seeds[:1])) for setting in grid.settings)
        check_run_count(len(grid.settings), len(grid.seeds), most)

    def check_folder(self, setting: Setting) -> None:
        self.plans[setting.name].check_folder()

    def existing_jobs(self, setting: Setting) -> list[Job]:
        return self.plans[setting.name].existing_jobs()

    def jobs(self, setting: Setting, seeds: Sequence[int]) -> list[Job]:
        plan, has_choice = self.plans[setting.name], len(self.candidates[questions_of(setting.config)]) > 1
        inner = [job for seed in seeds for job in inner_jobs(plan, seed)] if has_choice else []
        return [job for seed in seeds for job in plan.jobs(seed)] + inner

    def gather(self, failures: Mapping[str, str]) -> _Gathered:
        settings, whole = [], {}
        for setting in self.grid.settings:
            plan, scores = self.plans[setting.name], {}
            done = [
                seed
                for seed in self.grid.seeds
                if all(is_done(job, self.data) for job in self.jobs(setting, [seed]))
            ]
            if done:
                evaluation = plan.evaluate(done)
                self.store(setting, evaluation, done)
                scores[CROSSVAL] = evaluation.scores
                if len(done) == len(self.grid.seeds):
                    whole[setting.name] = plan, evaluation
            settings.append(SettingResult(setting.name, setting.values, setting.config, done, scores))
        return settings, *self._select(whole, failed={label.partition("/")[0] for label in failures})

    def _select(
        self, whole: Mapping[str, tuple[CrossValidation, Evaluation]], failed: set[str]
    ) -> tuple[list[Selection], Evaluation | None]:
        """Chooses among settings by nested cross-validation.

        A setting that has failed is left out, and no choice is made while another is unfinished.
        """
        selection, parts = [], []
        for names in self.candidates.values():
            candidates = {name: whole[name] for name in names if name in whole}
            if len(names) > 1 and candidates and failed >= set(names) - set(candidates):
                chosen, nested = nested_evaluation(candidates, self.grid.seeds)
                selection.append(Selection({str(fold): name for fold, name in chosen.items()}, nested.scores))
                parts.append(nested)
        return selection, merge_tasks(parts)
