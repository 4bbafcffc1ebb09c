"""Cross-validation by game: the folds, a run for each, and the scores pooled over them."""

import hashlib
import logging
import threading
from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from itertools import chain

from etils import epath

from mindcraft_jax import storage
from mindcraft_jax.config.config import Config
from mindcraft_jax.data.prepared import PreparedData, answered_views
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.evaluation.summary import make_evaluation
from mindcraft_jax.evaluation.trained import TrainedModel
from mindcraft_jax.experiments.claims import claimed
from mindcraft_jax.experiments.grid import check_run_count, worker_share
from mindcraft_jax.game.identity import copy_groups, related_groups
from mindcraft_jax.game.types import Game
from mindcraft_jax.runs.ancestry import ancestors_of, lineage, refuse_leaked_beliefs, seen_before
from mindcraft_jax.runs.code import Code
from mindcraft_jax.runs.folder import SWEEP_FILE, RunFolder, with_absolute_paths
from mindcraft_jax.runs.leaks import leak_warnings
from mindcraft_jax.runs.lookup import check_replaceable, holds_other_seeds
from mindcraft_jax.runs.scores import CROSSVAL, RUNS, Evaluation, Source
from mindcraft_jax.tasks.beliefs import TASKS
from mindcraft_jax.tasks.predictions import Prediction, answered_cases
from mindcraft_jax.tasks.scores import Scores
from mindcraft_jax.tasks.task import Fold
from mindcraft_jax.training.callbacks import OnEpoch, find_callback
from mindcraft_jax.training.job import Job, check_flags, clear_for_overwrite, is_done, prepare_jobs, train_job
from mindcraft_jax.training.on_ray import find_workers
from mindcraft_jax.training.scheduling import Devices

DEFAULT_FOLDS = 5
_HELD_OUT_ONE_IN = 5
_GAMES_NAMED = 5

_log = logging.getLogger(__name__)


def assign_folds(games: Sequence[Game], count: int | None = None) -> dict[int, list[Game]]:
    """Returns the games' own folds if they have them, and else `count` folds that depend on the games alone.

    Copies of a game always share a fold, and so do the games of one simulated deal.
    """
    groups = related_groups(_shuffled(games, "folds"))
    unassigned = [game.name for game in games if game.fold is None]
    if len(unassigned) < len(games):
        if unassigned:
            raise MindCraftError(
                f"Some games have a `fold` and {len(unassigned)} do not, such as {unassigned[0]}."
            )
        copies = copy_groups(games)  # the user's own folds may part the games of one deal
        fold_of = {game.name: min(copy.fold or 0 for copy in group) for group in copies for game in group}
        numbers = sorted(set(fold_of.values()))
        if count not in (None, len(numbers)):
            raise MindCraftError(f"The games fix {len(numbers)} folds, so folds={count} cannot be used.")
        folds = {number: [game for game in games if fold_of[game.name] == number] for number in numbers}
    else:
        count = count or DEFAULT_FOLDS
        if count > len(groups):
            raise MindCraftError(
                f"{count} folds need as many games with answers, and there are {len(groups)}."
            )
        dealt = sorted(groups, key=lambda group: len(group[0].reports))
        folds = {number: list(chain(*dealt[number::count])) for number in range(count)}
    if len(folds) < 2:
        raise MindCraftError("Cross-validation needs at least two folds.")
    return folds


def other_folds(folds: dict[int, list[Game]], scored: int) -> list[Game]:
    return [game for number, games in folds.items() if number != scored for game in games]


def hold_out(games: Sequence[Game], seed: int) -> tuple[list[Game], list[Game]]:
    """Splits games into those to train on, and a fifth for early stopping."""
    groups = related_groups(_shuffled(games, f"seed {seed}"))
    held = min(max(len(groups) // _HELD_OUT_ONE_IN, 1), len(groups) - 1)
    return list(chain(*groups[held:])), list(chain(*groups[:held]))


def _shuffled(games: Sequence[Game], salt: str) -> list[Game]:
    return sorted(games, key=lambda game: hashlib.sha256(f"{salt} {game.name}".encode()).digest())


class CrossValidation:
    """One config's folds, their runs in `root`, and the scores pooled over them."""

    def __init__(
        self, config: Config, data: PreparedData, root: RunFolder, folds: int | None, label: str = ""
    ) -> None:
        self.config, self.data, self.root, self._label = with_absolute_paths(config), data, root, label
        games = answered_games(config, data)
        _refuse_a_leak(self.config, games, data)
        self.by_fold = assign_folds(games, folds)

    def jobs(self, seed: int) -> list[Job]:
        return [self.job(seed, f"fold{number}", scored) for number, scored in self.by_fold.items()]

    def job(self, seed: int, name: str, left_out: Sequence[Game]) -> Job:
        config, unseen = replace(self.config, seed=seed), {game.name for game in left_out}
        games = [game for fold in self.by_fold.values() for game in fold if game.name not in unseen]
        training, stopping = hold_out(games, seed) if config.early_stopping else (games, [])
        place = f"seed{seed}/{name}"
        return Job(config, RunFolder(self.root.path / place), training, stopping, self._label + place)

    def check_folder(self) -> None:
        """Refuses a folder that holds another kind of work."""
        check_holds_no_run(self.root)
        if self.root.runs_in("seed") or storage.exists(self.root.path / SWEEP_FILE):
            raise MindCraftError(f"{self.root.path} holds a sweep's results. Use another --workdir.")
        check_replaceable(self.root, CROSSVAL, RUNS)

    def existing_jobs(self) -> list[Job]:
        """Returns the jobs of the folds that are in the folder, whatever their seeds."""
        held = []
        for run in self.root.runs_in("seed", "fold").values():
            jobs = {job.folder.path: job for job in self.jobs(run.record.config.seed)}
            if run.path not in jobs:
                raise MindCraftError(
                    f"{run.path} belongs to a cross-validation with other folds. Use another --workdir, or "
                    "--overwrite to train afresh in this one."
                )
            held.append(jobs[run.path])
        return held

    def evaluate(self, seeds: Sequence[int]) -> Evaluation:
        config, dataset = self.config, self.data.dataset
        feeds = [self.data.feed(config, games) for games in self.by_fold.values()]
        whole = self.data.feed(config, list(chain(*self.by_fold.values())))
        predictions: list[list[Prediction]] = [[] for _ in seeds]
        weights, scored, warnings = {}, [], []
        for seed, pooled in zip(seeds, predictions, strict=True):
            for job, feed in zip(self.jobs(seed), feeds, strict=True):
                model = TrainedModel(job.folder.path, data=self.data)
                pooled += model.predict(feed)
                weights[job.label.removeprefix(self._label)] = model.scored
                scored.append((lineage(model.folder, dataset), feed.games))
                warnings += model.warnings(whole)
        warnings = leak_warnings(scored, "cross-validated") + warnings
        baselines, source = (
            baseline_folds(config, self.by_fold),
            Source.of_runs(config, weights, Code.running(config)),
        )
        return make_evaluation(self.data, CROSSVAL, predictions, baselines, source, warnings)


def crossval(
    config: Config,
    data_dir: epath.PathLike,
    workdir: epath.PathLike,
    *,
    seeds: int = 1,
    folds: int | None = None,
    on_epoch: OnEpoch | str | None = None,
    ray: str | None = None,
    ray_device: str | None = None,
    overwrite: bool = False,
    accept_changes: bool = False,
) -> Scores:
    """Cross-validates over every game, whatever its split. Finished folds are skipped, others resumed.

    Args:
        config: The settings of each fold's run.
        data_dir: The dataset that `build` wrote.
        workdir: The folder for the runs, each in `seedN/foldK`, and for the pooled scores.
        seeds: How many seeds to train, counting up from the config's.
        folds: The number of folds, for games that have no `fold` of their own. The default is 5.
        on_epoch: A function, or `module:function`, that is given each epoch's metrics.
        ray: The address of a Ray cluster to train on, or `local` to start one on this machine.
        ray_device: `gpu`, `tpu` or `cpu`. The default is the first of these that the cluster has.
        overwrite: Trains afresh, in place of the runs that are in the folder.
        accept_changes: Goes on with today's code, if that of the runs in the folder has been edited.

    Returns:
        The scores by task, pooled over the folds. They are empty in a process that a launcher started with
        others, if those have not finished their folds yet.
    """
    if seeds < 1:
        raise MindCraftError(f"seeds must be at least 1, not {seeds}.")
    root, wanted = RunFolder(workdir), range(config.seed, config.seed + seeds)
    with find_workers(ray, ray_device, root.path) as workers:
        data, callback = PreparedData(data_dir), find_callback(on_epoch)
        plan = CrossValidation(config, data, root, folds)
        check_run_count(1, seeds, len(plan.by_fold))
        warn_of_left_out_games(config, data)
        check_flags(overwrite=overwrite, accept_changes=accept_changes, shared=workers.share[1] > 1)
        claim = partial(claimed, root.path, {"": plan.config}, data.dataset.fingerprint, len(plan.by_fold))
        with claim() if (overwrite or accept_changes) and storage.exists(root.path) else nullcontext():
            workers.call(_prepare, plan, wanted, overwrite, accept_changes)
        groups = [[replace(job, on_epoch=callback) for job in plan.jobs(seed)] for seed in wanted]
        own = worker_share(groups, *workers.share)
        with claim():
            workers.preload(data, own)
            for failure in workers.run(
                partial(train_unless_done, data), own, None, keep_going=False
            ).values():
                raise failure
            return workers.call(_finish, plan, wanted)


def _prepare(plan: CrossValidation, seeds: range, overwrite: bool, accept_changes: bool) -> None:
    """Refuses a folder whose runs this command could not continue, unless a flag settles it."""
    plan.check_folder()
    jobs = [job for seed in seeds for job in plan.jobs(seed)]
    if overwrite:
        return clear_for_overwrite(jobs, plan.data, [plan.root])
    held = plan.existing_jobs()
    with plan.root.results_lock() if accept_changes and held else nullcontext():  # for other processes
        prepare_jobs([*jobs, *held], plan.data, accept_changes=accept_changes)


def train_unless_done(data: PreparedData, job: Job, devices: Devices, terminated: threading.Event) -> None:
    if not is_done(job, data):
        train_job(job, data, devices, terminated)


def _finish(plan: CrossValidation, seeds: range) -> Scores:
    with plan.root.results_lock():
        if left := sum(not is_done(job, plan.data) for seed in seeds for job in plan.jobs(seed)):
            _log.info("Other processes have %d runs left. The last to finish gives the scores.", left)
            return {}
        evaluation = plan.evaluate(seeds)
        evaluation.save(_destination(plan, seeds))
        return evaluation.scores


def _destination(plan: CrossValidation, seeds: range) -> epath.Path:
    """Chooses the folder for the pooled scores, so that valid stored scores of other seeds are kept."""
    root = plan.root
    if not holds_other_seeds(root, CROSSVAL, seeds, plan.data.dataset):
        return root.evaluations / CROSSVAL
    place = root.evaluations / f"{CROSSVAL}-seeds{seeds[0]}-{seeds[-1]}"
    _log.warning(
        "These scores go into %s. `report` and `compare` still read the earlier ones, of other seeds.",
        place,
    )
    return place


def check_holds_no_run(folder: RunFolder) -> None:
    if folder.holds_a_run():
        raise MindCraftError(f"{folder.path} has a run.json, as a single run does. Use another --workdir.")


def warn_of_left_out_games(config: Config, data: PreparedData) -> None:
    by_cause = defaultdict(list)
    for game in data.dataset.games():
        if not answered_views(config, [game]):
            by_cause[_why_unanswered(config, game)].append(game.name)
    for cause, names in by_cause.items():
        listed = ", ".join(names[:_GAMES_NAMED]) + ", ..." * (len(names) > _GAMES_NAMED)
        total = len(data.dataset.games())
        _log.warning("%d of %d games are left out, as %s: %s", len(names), total, cause, listed)


def _why_unanswered(config: Config, game: Game) -> str:
    tasks, players = ", ".join(config.task), {report.player for report in game.reports}
    if len(players) == 2 or not all(task in TASKS for task in config.task):
        return f"they have no answer for {tasks} under the {config.protocol} protocol"
    if not players:
        return "they have no reports"
    return f"only one player's reports are in them, which give no answer for {tasks} under {config.protocol}"


def answered_games(config: Config, data: PreparedData) -> list[Game]:
    games = [game for game in data.dataset.games() if answered_views(config, [game])]
    if not games:
        raise MindCraftError(
            f"No game has answers for {', '.join(config.task)} under the {config.protocol} protocol."
        )
    return games


def baseline_folds(config: Config, by_fold: dict[int, list[Game]]) -> list[Fold]:
    """Returns each fold's training and scored cases, for the baselines.

    Baselines need no early stopping, so they learn from all the games of the other folds.
    """

    def cases(games: Sequence[Game]) -> list:
        return answered_cases(answered_views(config, games), config.task)

    return [(cases(other_folds(by_fold, number)), cases(scored)) for number, scored in by_fold.items()]


def _refuse_a_leak(config: Config, games: Sequence[Game], data: PreparedData) -> None:
    refuse_leaked_beliefs(config, data.dataset, [], [])
    for run in ancestors_of(config, data.dataset):
        if seen := seen_before(games, run.games):
            who = "" if run.path == config.init_from else f" descends from {run.path}, which"
            raise MindCraftError(
                f"init_from={config.init_from}{who} has seen {len(seen)} of these games, such as "
                f"{min(seen)}, so cross-validation would score it on what it was trained on."
            )
