"""A run's folder, and the record of what was run in it. `docs/reference/training.md` gives the layout."""

import json
import platform
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cache, cached_property
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from etils import epath

from mindcraft_jax import own_files, storage
from mindcraft_jax.config.config import Config
from mindcraft_jax.config.options import with_part_options
from mindcraft_jax.encoders.encoders import settled_pooling
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.types import Game
from mindcraft_jax.runs.checkpoint_files import checkpoint_numbers, foreign_file
from mindcraft_jax.runs.code import UNRECORDED, Code
from mindcraft_jax.runs.migration import upgrade_record
from mindcraft_jax.runs.pins import Pin

if TYPE_CHECKING:
    from mindcraft_jax.data.prepared import PreparedData

FORMAT_VERSION = 2
RECORD_FILE, SCORES_FILE, SWEEP_FILE = "run.json", "scores.json", "sweep.json"
CHECKPOINTS = {"best": "best", "last": "latest"}
"""The weights that can be scored, and their folders."""
_PACKAGES = (
    *("mindcraft-jax", "jax", "jaxlib", "flax", "optax", "orbax-checkpoint"),
    *("numpy", "grain", "tensorflow-datasets", "transformers"),
)
_FREE_TO_CHANGE = ("checkpoint_seconds", "fast_forms")
STOPPING_RULE = ("epochs", "min_epochs", "patience")
"""These may change to anything that does not end a run earlier than it already is."""
_LOCK_WAIT_SECONDS = 6 * 3600
_METRICS_KEYS = ("epoch", "step", "loss", "validation_f1", "seconds", "simulated")
_RESULT_KEYS = ("format_version", "epochs", "steps", "best_epoch")


@dataclass(frozen=True)
class DataRecord:
    path: str
    fingerprint: str
    official_split: str | None
    simulated: bool
    training_games: Sequence[str]
    validation_games: Sequence[str]
    digests: Mapping[str, str] = field(default_factory=dict)
    """A hash of each of those games' content, by name. An older `run.json` has none."""


@dataclass(frozen=True)
class Ancestor:
    """A run that another began from or takes beliefs from, and the digests of the games that shaped it."""

    path: str
    trained_on: Mapping[str, str | None] | None
    """None if that is not known."""
    chosen_by: Mapping[str, str | None]
    role: str = "init_from ancestor"

    @property
    def games(self) -> dict[str, str | None]:
        return {**(self.trained_on or {}), **self.chosen_by}


def describe_data(data: "PreparedData", training: Sequence[Game], validation: Sequence[Game]) -> DataRecord:
    dataset = data.dataset
    return DataRecord(
        str(data.path),
        dataset.fingerprint,
        dataset.official_split,
        dataset.simulated,
        [game.name for game in training],
        [game.name for game in validation],
        {game.name: dataset.content_digests[game.name] for game in (*training, *validation)},
    )


def differences(before: Config, after: Config, *, but: Collection[str] = ()) -> str:
    """Describes the settings that differ and could change a result. The text is empty if none do."""
    old, new = (asdict(with_part_options(config, config.options)) for config in (before, after))
    changed = [key for key in new if old[key] != new[key] and key not in (*_FREE_TO_CHANGE, *but)]
    # `auto` may come to the pooling that the other names.
    if "text_pooling" in changed and old["text_encoder"] == new["text_encoder"]:
        poolings = {settled_pooling(one.text_encoder, one.text_pooling) for one in (before, after)}
        changed = [key for key in changed if key != "text_pooling" or len(poolings) > 1]
    return "; ".join(f"{key} was {old[key]!r} and is now {new[key]!r}" for key in changed)


def with_absolute_paths(config: Config) -> Config:
    """Makes a config's paths absolute, so that its run can be resumed or evaluated from any directory."""

    def absolute(model: str) -> str:
        folder = Path(model).expanduser()
        return str(folder.resolve()) if folder.is_dir() else model

    return replace(
        config,
        text_encoder=absolute(config.text_encoder),
        frame_encoder="cnn" if config.frame_encoder == "cnn" else absolute(config.frame_encoder),
        init_from=config.init_from and str(storage.absolute(config.init_from)),
        beliefs=str(storage.absolute(config.belief_run)) if config.belief_run else config.beliefs,
    )


@cache
def package_versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package in _PACKAGES:
        try:
            versions[package] = metadata.version(package)
        except metadata.PackageNotFoundError:
            versions[package] = "not installed"
    return versions


@dataclass(frozen=True)
class AcceptedChange:
    """A run went on with edited code, after `step` updates by `earlier_code`. `pins` had changed."""

    step: int
    pins: Sequence[str]
    earlier_code: Code

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "AcceptedChange":
        return cls(stored["step"], stored["pins"], Code(**stored["earlier_code"]))


@dataclass(frozen=True)
class RunRecord:
    config: Config
    text_width: int
    dataset: DataRecord | None
    """None for imported weights."""
    versions: Mapping[str, str] = field(default_factory=package_versions)
    ancestors: Sequence[Ancestor] = ()
    """The runs along the chain of `init_from`, as they were when this run began.

    Those of imported weights begin with the run that was exported.
    """
    pins: Mapping[str, Pin] = field(default_factory=dict)
    """By what the run depends on. A run of an earlier release has fewer, or none."""
    code: Code = UNRECORDED
    """The code that began the run, or whose changes it last accepted."""
    accepted: Sequence[AcceptedChange] = ()

    @property
    def chooses_checkpoint(self) -> bool:
        """Whether validation games decide which epoch is kept."""
        validated = self.dataset is not None and bool(self.dataset.validation_games)
        return validated and self.config.early_stopping and self.config.epochs > 1


class RunFolder:
    def __init__(self, workdir: epath.PathLike) -> None:
        self.path = storage.absolute(workdir)
        self.metrics = self.path / "metrics.jsonl"
        self.tensorboard = self.path / "tensorboard"
        self.checkpoints = self.path / "checkpoints"
        self.result = self.path / "result.json"
        self.evaluations = self.path / "evaluation"

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Refuses a folder where training would replace someone's file, and keeps a second live job out."""
        self.refuse_foreign_files()
        refusal = f"Another job is running in {self.path}. Stop it, or use another --workdir."
        with storage.locked(self.path, "", refusal):
            self.forget_record()
            yield

    def results_lock(self) -> AbstractContextManager[None]:
        """Lets one process at a time pool an experiment's scores, so that fewer runs never replace more."""
        return storage.locked(
            self.path, "", f"Another job is running in {self.path}.", wait=_LOCK_WAIT_SECONDS
        )

    def refuse_foreign_files(self) -> None:
        checkpoints = [
            path
            for name in CHECKPOINTS.values()
            for path in storage.children(self.checkpoints / name)
            if path.name.isdecimal()
        ]
        if not self.holds_a_run():
            scores = [place / SCORES_FILE for place in storage.children(self.evaluations)]
            names = [self.metrics, self.result, self.path / SWEEP_FILE, *scores, *checkpoints]
            taken = next(filter(storage.exists, names), None)
            if taken and not self.holds_a_run():  # another worker may just have begun
                raise MindCraftError(
                    f"{next(own_files.walk(taken), taken)} belongs to no run here, as {self.path} has no "
                    f"{RECORD_FILE}. Move it, or use another --workdir. Nothing was changed."
                )
            return
        _ = self.record  # which refuses another program's
        own_files.refuse_foreign(self.metrics, _METRICS_KEYS, may_be_empty=True)
        own_files.refuse_foreign(self.result, _RESULT_KEYS)
        for foreign in filter(None, map(foreign_file, checkpoints)):
            raise own_files.not_ours(foreign)

    def holds_a_run(self) -> bool:
        return storage.exists(self.path / RECORD_FILE)

    def holds_saved_work(self) -> bool:
        """Says whether a run has saved anything here. If it has not, any other run may replace it."""
        return self.holds_a_run() and (storage.exists(self.checkpoints) or storage.exists(self.result))

    def runs_in(self, *levels: str) -> dict[str, "RunFolder"]:
        """Returns the runs in subfolders, by relative path.

        The level "seed" finds those in `seedN`, and the levels "seed", "fold" those in `seedN/foldK`.
        """
        found = [self.path]
        for level in levels:
            inside = (sorted(storage.children(parent), key=lambda path: len(path.name)) for parent in found)
            found = [path for paths in inside for path in paths if re.fullmatch(rf"{level}-?\d+", path.name)]
        runs = {path.relative_to(self.path).as_posix(): RunFolder(path) for path in found}
        return {name: run for name, run in runs.items() if run.holds_a_run()}

    @cached_property
    def record(self) -> RunRecord:
        if not self.holds_a_run():
            is_sweep = storage.exists(self.path / SWEEP_FILE)
            advice = " It holds a sweep: name a setting's folder in it, or a seed's." * is_sweep
            raise MindCraftError(f"{self.path} is not a run folder: it has no {RECORD_FILE}.{advice}")
        path = self.path / RECORD_FILE
        own_files.refuse_foreign(path, ("format_version", "config"))
        stored = storage.read_versioned(path, FORMAT_VERSION)
        try:
            stored = upgrade_record(stored)
            return RunRecord(
                Config(**stored["config"]),
                stored["text_width"],
                stored["dataset"] and DataRecord(**stored["dataset"]),
                stored["versions"],
                tuple(Ancestor(**one) for one in stored["ancestors"]),
                {key: Pin(**one) for key, one in stored["pins"].items()},
                Code(**stored["code"]),
                tuple(map(AcceptedChange.from_json, stored["accepted"])),
            )
        except (KeyError, TypeError) as error:
            raise MindCraftError(f"{path} is damaged, or from a later release: {error}") from error

    def write_record(self, record: RunRecord) -> None:
        storage.write_json(self.path / RECORD_FILE, {"format_version": FORMAT_VERSION, **asdict(record)})
        self.forget_record()

    def forget_record(self) -> None:
        vars(self).pop("record", None)

    def finished(self) -> dict[str, Any] | None:
        """Returns the summary of a run that has ended, or None.

        A summary that was cut short counts as none, so the training command writes it again.
        """
        return own_files.read_record(self.result, _RESULT_KEYS, FORMAT_VERSION) or None

    def checkpoint_facts(self, checkpoint: str) -> dict[str, Any]:
        """Returns the best or last checkpoint's metadata with its `stamp`, or nothing if there is none."""
        folder = self.checkpoints / CHECKPOINTS[checkpoint]
        for number in reversed(checkpoint_numbers(folder)):
            with suppress(ValueError, TypeError, KeyError):
                facts = json.loads(
                    storage.read_if_present(folder / str(number) / "facts" / "metadata") or b""
                )
                return facts | {"stamp": make_stamp(number, facts["crc32"])}
        return {}

    def stamp(self, checkpoint: str) -> str | None:
        """Returns the best or last checkpoint's number and checksum, or None. It reads no weights."""
        return self.checkpoint_facts(checkpoint).get("stamp")


def make_stamp(number: int, checksum: int) -> str:
    return f"{number}:{checksum:08x}"
