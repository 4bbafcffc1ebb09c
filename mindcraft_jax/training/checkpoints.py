"""A run's checkpoints. They are Orbax's, of host arrays, so that one restores on any number of devices."""

import errno
import json
import logging
import math
import re
import shutil
import tempfile
import threading
import zlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import jax
import numpy as np
import orbax.checkpoint as ocp
from etils import epath

from mindcraft_jax import storage
from mindcraft_jax.config.config import Config
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.formats.textfiles import refuse_lfs_pointer
from mindcraft_jax.models.network import Network, Weights
from mindcraft_jax.models.text_training import is_lora_base
from mindcraft_jax.own_files import walk
from mindcraft_jax.runs.checkpoint_files import COMMIT_FILE, checkpoint_numbers, foreign_file, list_files
from mindcraft_jax.runs.folder import FORMAT_VERSION, RunFolder, make_stamp
from mindcraft_jax.runs.migration import upgrade_arrays

_log = logging.getLogger(__name__)
_CHECKPOINT_NAME = re.compile(rf"[0-9]+({re.escape(ocp.utils.TMP_DIR_SUFFIX)}.*)?")
_OVERHEAD_BYTES = 2**17
_ORBAX = threading.Lock()  # it numbers its operations with one counter for the whole process


class Restored(NamedTuple):
    arrays: Any
    facts: dict[str, Any]
    stamp: str


class _Damaged(Exception):
    """A checkpoint was read in full, and failed its checksum or could not be parsed."""


class Checkpoints:
    """Numbered checkpoints in one folder. Only process 0 of a JAX job may save.

    Orbax's own retention keeps the newest ones, which may be damaged ones that a run has gone back from.
    """

    def __init__(self, run: RunFolder, name: str, keep: int) -> None:
        self.folder, self._run, self._keep = run.checkpoints / name, run, keep

    def numbers(self) -> list[int]:
        return checkpoint_numbers(self.folder)

    def save(self, number: int, tree: Any, facts: Mapping[str, Any]) -> None:
        """Saves a checkpoint, and deletes older ones only once it is complete."""
        arrays, facts = _by_name(tree), {**facts, "format_version": FORMAT_VERSION}
        checked = {**facts, "crc32": _checksum(arrays, facts)}
        content = ocp.args.Composite(arrays=ocp.args.PyTreeSave(arrays), facts=ocp.args.JsonSave(checked))

        def write() -> None:
            self.folder.mkdir(parents=True, exist_ok=True)
            self._clear_unfinished()  # a killed job's, which may hold the room that this one needs
            if number in self.numbers():
                self._delete(self.folder / str(number))
            self._check_room(sum(array.nbytes for array in arrays.values()))
            try:
                with _ORBAX:
                    _checkpointer().save(self.folder / str(number), content)
            except (ValueError, RuntimeError) as error:  # as which TensorStore reports failing storage
                raise OSError(errno.EIO, _cause(error.__cause__ or error)) from error
            list_files(self.folder / str(number))

        try:
            storage.with_retries("write", self.folder / str(number), write)
        except OSError as error:
            with suppress(OSError):
                self._clear_unfinished()
            raise MindCraftError(
                f"Cannot write a checkpoint in {self.folder} ({_cause(error.__cause__ or error)}). Earlier "
                "checkpoints are intact. Once the storage works and has room, run the same command again."
            ) from error
        self.prune(number, self._keep)

    def prune(self, number: int, keep: int) -> None:
        """Keeps only the last `keep` checkpoints up to `number`. Later ones are damaged, or abandoned."""
        held = self.numbers()
        for old in set(held) - set([one for one in held if one <= number][-keep:]):
            self._delete(self.folder / str(old))

    def restore(self, like: Any, up_to: float = math.inf) -> Restored | None:
        """Restores the newest intact checkpoint up to a number, as a tree like `like`.

        It returns None if no checkpoint was ever saved.
        """
        numbers = self.numbers()
        for number in reversed([number for number in numbers if number <= up_to]):
            try:
                restored = self._read(number)
            except _Damaged as damage:
                if self.numbers() != numbers:  # a job that is still training has replaced it
                    return self.restore(like, up_to)
                _log.warning("The checkpoint %s is damaged: %s", self.folder / str(number), damage)
            else:
                arrays = restored.arrays
                if restored.facts.pop("format_version", 1) == 1:
                    arrays = upgrade_arrays(self._run.record.config, arrays, ".")
                return restored._replace(arrays=_fill(like, arrays, self.folder))
        if numbers:
            raise MindCraftError(
                f"Every checkpoint in {self.folder} is damaged. Delete that folder, and run the training "
                "command again."
            )
        return None

    def holds_only(self, number: int) -> bool:
        """Says whether that checkpoint is intact, and there is no other."""
        with suppress(_Damaged):
            return self.numbers() == [number] and bool(self._read(number))
        return False

    def _check_room(self, needed: int) -> None:
        """Raises one error if the disk is full, where each of Orbax's threads would log a traceback."""
        disk = None if storage.is_remote(self.folder) else shutil.disk_usage(self.folder)
        if disk and disk.total and disk.free < needed + _OVERHEAD_BYTES:  # some mounts report no size
            raise OSError(errno.ENOSPC, "No space left on device")

    def _read(self, number: int) -> Restored:
        path = self.folder / str(number)
        with suppress(Exception):
            return _read_checked(path)
        # Orbax may take failing storage for a missing or broken file. A copy of our own tells them apart.
        with tempfile.TemporaryDirectory(prefix="mindcraft-") as scratch:
            copy = epath.Path(scratch, path.name)
            for file in walk(path):
                if not file.is_dir() and (content := storage.read_if_present(file)) is not None:
                    storage.write_atomically(copy / file.relative_to(path), content)
                    refuse_lfs_pointer(copy / file.relative_to(path), str(file))
            try:
                return storage.with_retries("read", path, lambda: _read_checked(copy))
            except (storage.StorageError, MemoryError):
                raise
            except Exception as error:  # damage surfaces as many types, from several libraries
                raise _Damaged(_cause(error).replace(str(copy), str(path))) from error

    def _clear_unfinished(self) -> None:
        whole = {self.folder / str(number) for number in self.numbers()}
        for path in storage.children(self.folder):
            if _CHECKPOINT_NAME.fullmatch(path.name) and path not in whole:
                with suppress(OSError):
                    self._delete(path)

    def _delete(self, path: epath.Path) -> None:
        if foreign := foreign_file(path):
            _log.warning("The old checkpoint %s is kept, as mindcraft did not write %s.", path, foreign)
            return
        # First it ceases to count, so that a kill cannot leave half a checkpoint under a number.
        if storage.is_remote(path):
            storage.remove(path / COMMIT_FILE)
        elif path.name.isdecimal():
            path = path.rename(self.folder / f"{path.name}{ocp.utils.TMP_DIR_SUFFIX}-old")
        path.rmtree()


def latest_checkpoints(folder: RunFolder) -> Checkpoints:
    """Returns the checkpoints from which a run resumes, which are numbered by update."""
    return Checkpoints(folder, "latest", keep=2)


def best_checkpoints(folder: RunFolder) -> Checkpoints:
    """Returns the checkpoints of a run's best weights, which are numbered by epoch."""
    return Checkpoints(folder, "best", keep=1)


def load_best(folder: RunFolder, network: Network) -> Weights:
    return load_weights(folder, network, "best")[0]


def load_weights(folder: RunFolder, network: Network, checkpoint: str) -> tuple[Weights, str]:
    """Loads the `best` or the `last` weights, and returns them with their stamp."""
    if checkpoint == "best":
        if best := best_checkpoints(folder).restore(network.to_restore()):
            return best.arrays, best.stamp
        raise MindCraftError(f"{folder.path} has no checkpoint of a whole epoch yet.")
    if last := latest_checkpoints(folder).restore({"state": {"weights": network.to_restore()}}):
        return last.arrays["state"]["weights"], last.stamp
    raise MindCraftError(f"{folder.path} has no last checkpoint: training saves those in checkpoints/latest.")


def inherited_arrays(source: RunFolder, like: Weights, config: Config) -> dict[str, Any]:
    """Returns the source run's best arrays that `like` also has, and refuses any of another shape."""
    before = source.record.config
    if before.trains_text and config.uses_dialogue and config.text_training != before.text_training:
        raise MindCraftError(
            f"init_from={source.path}: what that run's text encoder learnt would be lost. Give "
            f"text_training={before.text_training}, and frozen=text_encoder if it should learn no more."
        )
    trained = load_best(source, Network(before, source.record.text_width))
    available, wanted = (
        {name: array for name, array in (one.params | one.stats).items() if not is_lora_base(name)}
        for one in (trained, like)
    )
    shared = wanted.keys() & available.keys()
    if not shared:
        raise MindCraftError(f"init_from={source.path}: that run's model shares no weight with this one.")
    for name in sorted(shared):
        if available[name].shape != wanted[name].shape:
            raise MindCraftError(
                f"init_from={source.path}: {name} has the shape {available[name].shape} there and "
                f"{wanted[name].shape} here. Use that run's core, width and text encoder."
            )
    return {name: available[name] for name in shared}


def start_from(source: RunFolder, fresh: Weights, config: Config) -> Weights:
    """Returns `fresh`, with every array that the source run has under the same name."""
    inherited = inherited_arrays(source, fresh, config)
    missing = (fresh.params | fresh.stats).keys() - inherited.keys()
    if new := sorted({name.rpartition("/")[0] or name for name in missing if not is_lora_base(name)}):
        _log.info("Not in %s, so newly initialised: %s", source.path, ", ".join(new))
    return Weights._make({name: inherited.get(name, array) for name, array in part.items()} for part in fresh)


def _read_checked(path: epath.Path) -> Restored:
    wanted = ocp.args.Composite(arrays=ocp.args.PyTreeRestore(), facts=ocp.args.JsonRestore())
    with _ORBAX:
        restored = _checkpointer().restore(path, wanted)
    facts = dict(restored["facts"])
    if (checksum := facts.pop("crc32")) != _checksum(restored["arrays"], facts):
        raise ValueError("its checksum does not match")
    return Restored(restored["arrays"], facts, make_stamp(int(path.name), checksum))


def _checkpointer() -> ocp.Checkpointer:
    # Of the hosts that train one run, the first saves alone, and each restores alone.
    me = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(primary_host=me, active_processes={me})
    # Weights do not compress, and trying takes most of a save's time.
    arrays = ocp.PyTreeCheckpointHandler(use_compression=False, multiprocessing_options=alone)
    facts = ocp.JsonCheckpointHandler(multiprocessing_options=alone)
    registry = ocp.DefaultCheckpointHandlerRegistry()
    registry.add("arrays", ocp.args.PyTreeSave, arrays)
    registry.add("arrays", ocp.args.PyTreeRestore, arrays)
    registry.add("facts", ocp.args.JsonSave, facts)
    registry.add("facts", ocp.args.JsonRestore, facts)
    # Otherwise writers wait for a signal that their folder exists, which passes through the whole job.
    folders_first = ocp.AsyncOptions(create_directories_asynchronously=False)
    options = ocp.CompositeOptions(multiprocessing_options=alone, async_options=folders_first)
    composite = ocp.CompositeCheckpointHandler(composite_options=options, handler_registry=registry)
    return ocp.Checkpointer(composite, multiprocessing_options=alone)


def _name(path: jax.tree_util.KeyPath) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".").replace("/", ".")


def _by_name(tree: Any) -> dict[str, np.ndarray]:
    named = {_name(path): leaf for path, leaf in jax.tree.leaves_with_path(tree)}
    return {name: np.asarray(leaf) for name, leaf in named.items() if not is_lora_base(name)}


def _fill(like: Any, arrays: Mapping[str, np.ndarray], folder: epath.Path) -> Any:
    def take(path: jax.tree_util.KeyPath, wanted: Any) -> np.ndarray:
        if is_lora_base(name := _name(path)):
            return wanted  # see Network.to_restore
        if name not in arrays or np.shape(arrays[name]) != wanted.shape:
            raise MindCraftError(f"The checkpoint in {folder} has no {name} of the shape {wanted.shape}.")
        return np.asarray(arrays[name], wanted.dtype)

    return jax.tree.map_with_path(take, like)


def _checksum(arrays: Mapping[str, np.ndarray], facts: Mapping[str, Any]) -> int:
    crc = zlib.crc32(json.dumps(facts, sort_keys=True).encode())
    for name in sorted(arrays):
        crc = zlib.crc32(np.ascontiguousarray(arrays[name]).view(np.uint8).data, crc)
    return crc


def _cause(error: BaseException) -> str:
    return (str(error).splitlines() or [type(error).__name__])[0][:300]
