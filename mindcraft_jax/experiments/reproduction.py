"""The stages from the authors' download to a verdict on Table 2. Each checks before it writes."""

import hashlib
import logging
import os
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import humanize
from etils import epath

from mindcraft_jax import storage
from mindcraft_jax.config.config import Config
from mindcraft_jax.config.files import flattened, read_settings
from mindcraft_jax.data import layout
from mindcraft_jax.data.builder import BuildRequest, Mindcraft
from mindcraft_jax.data.dataset import Dataset
from mindcraft_jax.data.download import RELEASE, download
from mindcraft_jax.data.prepared import answered_views, why_untrainable
from mindcraft_jax.data.release_check import ReleaseCheck, check_release
from mindcraft_jax.data.splits import official_splits
from mindcraft_jax.data.staging import write_lock
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.experiments.estimation.forecast import DAY, duration, forecast
from mindcraft_jax.experiments.grid import make_grid
from mindcraft_jax.experiments.sweep import sweep
from mindcraft_jax.experiments.verdict import Verdict, changed_settings, judge
from mindcraft_jax.game.formats.options import ReadOptions
from mindcraft_jax.game.formats.reading import find_games
from mindcraft_jax.game.types import Game
from mindcraft_jax.own_files import not_ours, read_record
from mindcraft_jax.runs.folder import STOPPING_RULE, RunFolder, RunRecord, differences, with_absolute_paths
from mindcraft_jax.runs.pins import LOCATIONS
from mindcraft_jax.training.on_ray import find_workers
from mindcraft_jax.training.preflight import check_configs
from mindcraft_jax.training.scheduling import Workers

FORMAT_VERSION = 2
"""Version 1 differs only in its verdict, which is never read back."""
_YEAR = "2021"
_MAY_CHANGE = ("seed", *LOCATIONS, *STOPPING_RULE)
"""A run may go on under other values of these. The sweep decides whether it can."""

_log = logging.getLogger(__name__)


class Reproduction:
    """The work in one folder. Inside `opened`, call `prepare` and then `train`."""

    def __init__(
        self,
        workdir: str | os.PathLike[str],
        games: str | os.PathLike[str] | None,
        options: ReadOptions,
        overrides: Mapping[str, Any],
        *,
        anyway: bool,
    ) -> None:
        if storage.is_remote(workdir):
            raise MindCraftError(
                f"reproduce needs a local folder, not {workdir}. `build` and `sweep` take buckets."
            )
        if taken := overrides.keys() & {"folds", "shard"}:
            raise MindCraftError(f"`{min(taken)}` is for `mindcraft sweep`.")
        self.root = storage.absolute(workdir)
        self.data, self.runs, self._file = (self.root / name for name in ("data", "runs", "reproduce.json"))
        self._downloads = games is None
        self._games = Path(self.root / "games" if games is None else storage.absolute(games))
        self._options, self._overrides, self._anyway = options, overrides, anyway
        saved = (record for cell in storage.children(self.runs) for record in _saved_runs(cell))
        self._earlier_run = next(saved, None)
        self._preset = _choose_preset(self._earlier_run, overrides)
        self._grid = make_grid(read_settings(self._preset), overrides)
        self._configs = [setting.config for setting in self._grid.settings]
        self._record: dict[str, Any] = {}

    @contextmanager
    def opened(self, ray: str | None, ray_device: str | None) -> Iterator[Workers]:
        """Keeps other jobs out of the folder, and finds the devices to train on."""
        with write_lock(self.root, "mindcraft-reproduce", f"Another job is running in {self.root}."):
            self._record = read_record(self._file, ("format_version", "games"), FORMAT_VERSION)
            with find_workers(ray, ray_device, self.root) as workers:
                yield workers

    def prepare(self, workers: Workers, *, allow_cpu: bool) -> None:
        """Says what is to be done and where, refuses what cannot work, and then builds the dataset."""
        _log.info("Device: %s.", workers.describe())
        self._check_settings_of_runs()
        dataset = self._reusable_dataset()
        games = dataset.games() if dataset else None if self._downloads else self._read_logs()
        if runs := self._unfinished_runs():
            _log.info("%s", expected := forecast(runs, games, builds=not dataset))
            if workers.platform == "cpu":
                _check_cpu(expected.cpu_seconds, allowed=allow_cpu)
            configs = [with_absolute_paths(config) for config in runs]  # a worker has another directory
            workers.call(check_configs, configs, self.data / layout.TEXT_CACHE)
        for change in changed_settings(self._configs):
            _log.warning("%s So there will be no verdict on Table 2.", change)
        if dataset:
            _log.info("The dataset is already built.")
            return self._check_dataset(dataset)
        if games is None:
            _log.info("Downloading %s into %s", RELEASE, self._games)
            commit, files = download(self._games, RELEASE, None)
            _log.info("It is commit %s: %s.", commit, humanize.naturalsize(sum(map(os.path.getsize, files))))
            games = self._read_logs()
        self._build(games)

    def train(self, ray: str | None, ray_device: str | None, *, accept_changes: bool) -> Verdict:
        """Trains one seed of every cell before a second of any, and stores the verdict after each round."""
        check = check_release(Dataset(self.data).games(), _YEAR)
        wanted = len(self._grid.seeds)
        finished = wanted - max(self._unfinished_runs().values(), default=0)
        for seeds in range(min(finished + 1, wanted), wanted + 1):
            _log.info("Training seed %d of %d, in every cell", seeds, wanted)
            began = time.monotonic()
            settings = {**self._overrides, "seeds": seeds, "accept_changes": accept_changes}
            results = sweep(self._preset, self.data, self.runs, ray=ray, ray_device=ray_device, **settings)
            verdict = judge(results, None if check.whole else check.verdict)
            self._store(verdict=verdict.to_json())
            if seeds < wanted:
                left = duration((time.monotonic() - began) * (wanted - seeds))
                _log.info("So far:\n%s\nAt this rate, the other seeds take %s.", results, left)
        return verdict

    def _check_settings_of_runs(self) -> None:
        """Refuses other settings than the folder's. The sweep would too, but only after the build."""
        for setting in self._grid.settings:
            for record in _saved_runs(self.runs / setting.name):
                if changes := differences(record.config, setting.config, but=_MAY_CHANGE):
                    raise MindCraftError(
                        f"The runs in {self.runs} have other settings: {changes}. Give the settings that "
                        "they began with, or use another folder."
                    )

    def _unfinished_runs(self) -> dict[Config, int]:
        counts = {
            setting.config: sum(
                not RunFolder(self.runs / setting.name / f"seed{seed}").finished()
                for seed in self._grid.seeds
            )
            for setting in self._grid.settings
        }
        return {config: count for config, count in counts.items() if count}

    def _reusable_dataset(self) -> Dataset | None:
        """Returns the dataset that an earlier command built here, unless the games call for a new one."""
        dataset = None
        with suppress(MindCraftError):
            dataset = Dataset(self.data)
        if dataset is None:
            return None
        if not self._record:
            raise not_ours(self.data)
        before, now = self._record["games"] or {}, self._describe_games(dataset)
        if before.get("fingerprint") != dataset.fingerprint or not self._fits_the_runs(dataset):
            return None
        # The games may be deleted once they are built.
        deleted = now["files"] is None and (self._downloads or now["path"] == before["path"])
        if check_release(dataset.games(), _YEAR).whole:
            return dataset if self._downloads or deleted or now == before else None
        if self._earlier_run and not self._anyway:
            raise MindCraftError(
                f"The runs in {self.runs} are not on the paper's games. Add --anyway to go on with them, "
                "or use another folder."
            )
        return dataset if self._anyway and (deleted or now == before) else None

    def _describe_games(self, dataset: Dataset) -> dict[str, Any]:
        """Returns a record that changes if the games' files, or the way they are read, do."""
        files = sorted(self._games.rglob("*")) if self._games.is_dir() else [self._games]
        own = [Path(self.root)] if Path(self.root).is_relative_to(self._games) else []
        facts = [
            (str(file), file.stat().st_size, file.stat().st_mtime_ns)
            for file in files
            if file.is_file() and not any(map(file.is_relative_to, own))
        ]
        return {
            "path": str(self._games),
            "files": hashlib.sha256(ascii(facts).encode()).hexdigest() if facts else None,
            "options": repr(self._options),
            "fingerprint": dataset.fingerprint,
        }

    def _read_logs(self) -> list[Game]:
        """Reads and checks the logs alone. That takes seconds, where the video may take an hour to decode."""
        games, unreadable = [], []
        with find_games(self._games, self._options) as corpus:
            for source in corpus.sources:
                try:
                    games.append(source.read(replace(self._options, video=False)))
                except MindCraftError as error:
                    _log.warning("%s", error)
                    unreadable.append(source.name)
        self._require(check_release(games, _YEAR, unreadable=unreadable, with_video=False))
        return games

    def _require(self, check: ReleaseCheck) -> None:
        if not (check.whole or self._anyway):
            _log.info("%s", "\n\n".join(check.details()))
            raise MindCraftError(
                f"{check.verdict} Nothing was trained. For a bug report with no chat in it, run `mindcraft "
                f"check GAMES --release {_YEAR} --save FILE` on {self._games}. To train on these games "
                "regardless, with no verdict on Table 2, add --anyway."
            )

    def _build(self, games: Sequence[Game]) -> None:
        _log.info("Building the dataset, and checking its video")
        official = official_splits(_YEAR)
        mostly_released = 2 * sum(game.name in official.by_game for game in games) >= len(games)
        splits = official if mostly_released or not self._anyway else None
        request = BuildRequest((self._games,), splits, skip_invalid=True, options=self._options)
        Mindcraft.build(request, self.data, check=self._accept_dataset)

    def _accept_dataset(self, staged: Dataset) -> None:
        """Checks a new dataset before it replaces the old, and records that it is ours."""
        self._check_dataset(staged)
        check = check_release(staged.games(), _YEAR)
        check.save(self.root / "check.json")
        self._store(games=self._describe_games(staged))
        _log.info("%s", check)

    def _check_dataset(self, dataset: Dataset) -> None:
        self._require(check_release(dataset.games(), _YEAR))
        if not self._fits_the_runs(dataset):
            raise MindCraftError(
                f"The runs in {self.runs} were trained on other games than {self._games}. Use another folder."
            )
        training, held_out = dataset.games("train"), dataset.games("validation") + dataset.games("test")
        causes = [cause for config in self._configs for cause in why_untrainable(config, training)]
        if not causes and not all(answered_views(config, held_out) for config in self._configs):
            causes = ["No validation or test game has answers, so there would be nothing to score."]
        if causes:
            listing = "\n  ".join(dict.fromkeys(causes))
            raise MindCraftError(
                f"These games cannot serve the settings, so nothing was trained:\n  {listing}"
            )

    def _fits_the_runs(self, dataset: Dataset) -> bool:
        trained_on = self._earlier_run.dataset if self._earlier_run else None
        return trained_on is None or trained_on.fingerprint == dataset.fingerprint

    def _store(self, **facts: Any) -> None:
        self._record = {**self._record, **facts}
        stored = {key: self._record.get(key) for key in ("games", "verdict")}
        storage.write_json(self._file, {"format_version": FORMAT_VERSION, **stored})


def _saved_runs(cell: epath.Path) -> Iterator[RunRecord]:
    """Yields the records of a cell's runs that have saved work, which show how the folder was begun."""
    return (run.record for run in RunFolder(cell).runs_in("seed").values() if run.holds_saved_work())


def _choose_preset(earlier_run: RunRecord | None, overrides: Mapping[str, Any]) -> str:
    """Chooses the authors' training, unless the folder was begun without it or their CNN is replaced."""
    if earlier_run:
        blank_cnn = earlier_run.config.blank_cnn
    else:
        blank_cnn = not any(key.endswith("frame_encoder") for key in flattened(overrides))
    return "table2_blank_cnn" if blank_cnn else "table2"


def _check_cpu(seconds: float, *, allowed: bool) -> None:
    """Refuses more than a day's work on a CPU, and says if an NVIDIA GPU seems to be going unused."""
    advice = "Install JAX for your accelerator, with pip install '.[cuda]' or '.[tpu]' in the checkout."
    if has_driver := shutil.which("nvidia-smi"):
        advice = (
            "This machine has an NVIDIA driver, but JAX is not using a GPU. Run pip install '.[cuda]' in the "
            "checkout, or '.[cuda12]' if nvidia-smi shows CUDA 12, and check JAX_PLATFORMS and "
            "CUDA_VISIBLE_DEVICES."
        )
    if seconds > DAY and not allowed:
        raise MindCraftError(
            f"This would train on a CPU, which takes about {duration(seconds)} on two cores. {advice} "
            "To train on the CPU regardless, add --allow-cpu."
        )
    if has_driver:
        _log.warning("%s", advice)
