"""The whole way from the authors' download to a verdict on Table 2. Each stage resumes."""

import hashlib
import logging
import os
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import humanize

from mindcraft_jax import storage
from mindcraft_jax.config.files import read_settings
from mindcraft_jax.data.builder import build
from mindcraft_jax.data.dataset import Dataset
from mindcraft_jax.data.download import RELEASE, download
from mindcraft_jax.data.release_check import ReleaseCheck, check_release
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.experiments.estimation.forecast import duration, forecast
from mindcraft_jax.experiments.grid import Grid, make_grid
from mindcraft_jax.experiments.seed_table import SweepResults
from mindcraft_jax.experiments.sweep import sweep
from mindcraft_jax.experiments.verdict import Verdict, changed_settings, judge
from mindcraft_jax.game.formats.options import DEFAULT_OPTIONS, ReadOptions
from mindcraft_jax.game.formats.reading import find_games
from mindcraft_jax.own_files import not_ours, read_record
from mindcraft_jax.reports.model.report import report
from mindcraft_jax.runs.folder import SWEEP_FILE

FORMAT_VERSION = 1
_PRESET, _YEAR = "table2", "2021"

_log = logging.getLogger(__name__)


def reproduce(
    workdir: str | os.PathLike[str],
    /,
    *,
    games: str | os.PathLike[str] | None = None,
    anyway: bool = False,
    options: ReadOptions = DEFAULT_OPTIONS,
    ray: str | None = None,
    ray_device: str | None = None,
    **overrides: Any,
) -> Verdict:
    """Downloads, checks and builds the paper's games, trains Table 2, and writes the report.

    Args:
        workdir: A local folder for all of it. Whatever is already done there is not done again.
        games: The authors' release, if it is already on disk. The default is to download it.
        anyway: Trains even if games are absent or fail the check. There is then no verdict on Table 2.
        options: How the games are read.
        ray: The address of a Ray cluster to train on, or `local` to start one on this machine.
        ray_device: `gpu`, `tpu` or `cpu`. The default is the first of these that the cluster has.
        **overrides: Settings to change, as for `sweep`. Any that changes a run rules out a verdict.

    Returns:
        The verdict, which prints as a table. Its `reproduced` is True, False, or None for no verdict.
    """
    if storage.is_remote(workdir):
        raise MindCraftError(
            f"reproduce needs a local folder, not {workdir}. `build` and `sweep` take buckets."
        )
    if taken := overrides.keys() & {"folds", "shard"}:
        raise MindCraftError(f"`{min(taken)}` is for `mindcraft sweep`.")
    grid = make_grid(read_settings(_PRESET), overrides)
    _log.info("%s", forecast(grid))
    for change in changed_settings([setting.config for setting in grid.settings]):
        _log.warning("%s So there will be no verdict on Table 2.", change)

    work = _Work(Path(storage.absolute(workdir)), options, anyway)
    with storage.locked(storage.absolute(workdir), "", f"Another job is running in {workdir}."):
        check = work.prepare_games(None if games is None else Path(storage.absolute(games)))
        results = work.train(grid, overrides | {"ray": ray, "ray_device": ray_device})
        verdict = judge(results, None if check.whole else check.verdict)
        work.remember(verdict=verdict.to_json())
        if verdict.cells:
            _log.info("Writing the report")
            _log.info("The report is %s", report(work.runs, work.root / "report"))
    return verdict


class _Work:
    def __init__(self, root: Path, options: ReadOptions, anyway: bool) -> None:
        self.root, self.data, self.runs = root, root / "data", root / "runs"
        self._options, self._anyway = options, anyway
        self._file = storage.absolute(root / "reproduce.json")
        self._record = read_record(self._file, ("format_version", "games"), FORMAT_VERSION)
        if not self._record and self._dataset():
            raise not_ours(self.data)

    def _dataset(self) -> Dataset | None:
        with suppress(MindCraftError):
            return Dataset(self.data)
        return None

    def remember(self, **facts: Any) -> None:
        self._record = {"format_version": FORMAT_VERSION, "games": None, **self._record, **facts}
        storage.write_json(self._file, self._record)

    def prepare_games(self, given: Path | None) -> ReleaseCheck:
        """Builds the dataset in `data`, and returns the result of checking it."""
        games, dataset = given or self.root / "games", self._dataset()
        self.remember(verdict=None)
        if dataset and self._record["games"] == self._describe(games, dataset):
            check = check_release(dataset.games(), _YEAR)
            if check.whole or self._anyway:  # else a later reader may do better
                _log.info("The dataset is already built. %s", check.verdict)
                return check
        if given is None:
            _log.info("Downloading %s into %s", RELEASE, games)
            commit, files = download(games, RELEASE, None)
            _log.info("It is commit %s: %s.", commit, humanize.naturalsize(sum(map(os.path.getsize, files))))
        _log.info("Checking the logs")
        self._require(self._check_logs(games))
        _log.info("Building the dataset, and checking its video")
        build(games, self.data, splits=_YEAR, skip_invalid=True, options=self._options)
        dataset = Dataset(self.data)
        self.remember(games=self._describe(games, dataset))
        self._require(check := check_release(dataset.games(), _YEAR))
        _log.info("%s", check)
        return check

    def _describe(self, games: Path, dataset: Dataset) -> dict[str, Any]:
        """A record that changes if the games' files do. Once the games are built, they may be deleted."""
        files = sorted(games.rglob("*")) if games.is_dir() else [games] * games.exists()
        own = [self.root] if self.root.is_relative_to(games) else []
        facts = [
            (str(file), file.stat().st_size, file.stat().st_mtime_ns)
            for file in files
            if file.is_file() and not any(map(file.is_relative_to, own))
        ]
        before = (self._record["games"] or {}).get("files")
        return {
            "path": str(games),
            "files": hashlib.sha256(ascii(facts).encode()).hexdigest() if facts else before,
            "options": repr(self._options),
            "fingerprint": dataset.fingerprint,
        }

    def _check_logs(self, games: Path) -> ReleaseCheck:
        """Checks the logs alone, which takes seconds, before the video, which may take an hour to decode."""
        read, unreadable = [], []
        with find_games(games, self._options) as corpus:
            for source in corpus.sources:
                try:
                    read.append(source.read(replace(self._options, video=False)))
                except MindCraftError as error:
                    _log.warning("%s", error)
                    unreadable.append(source.name)
        return check_release(read, _YEAR, unreadable=unreadable, with_video=False)

    def _require(self, check: ReleaseCheck) -> None:
        check.save(saved := self.root / "check.json")
        if not (check.matching or check.misread):
            raise MindCraftError(f"{check.verdict} To train on other games, use `mindcraft sweep {_PRESET}`.")
        if not (check.whole or self._anyway):
            _log.info("%s", "\n\n".join(check.details()))
            raise MindCraftError(
                f"{check.verdict} Nothing was trained. {saved} has a report with no chat in it, for a bug "
                "report. To train on these games regardless, with no verdict on Table 2, add --anyway."
            )

    def train(self, grid: Grid, settings: dict[str, Any]) -> SweepResults:
        """Runs a sweep for each number of seeds, so that every cell has one seed before any has a second."""
        wanted, runs = len(grid.seeds), storage.absolute(self.runs)
        stored = SweepResults.load(runs).settings if storage.exists(runs / SWEEP_FILE) else ()
        finished = {setting.name: len(setting.seeds) for setting in stored}
        reached = min(finished.get(setting.name, 0) for setting in grid.settings)
        for seeds in range(min(reached + 1, wanted), wanted + 1):
            _log.info("Training seed %d of %d, in every cell", seeds, wanted)
            began, settings["seeds"] = time.monotonic(), seeds
            results = sweep(_PRESET, self.data, self.runs, **settings)
            if seeds < wanted:
                left = duration((time.monotonic() - began) * (wanted - seeds))
                _log.info("So far:\n%s\nAt this rate, the other seeds take %s.", results, left)
        return results
