"""Builds a dataset in a staging folder, and puts it in place only when it is whole."""

import hashlib
import json
import logging
import re
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from etils import epath

from mindcraft_jax import storage
from mindcraft_jax.data import layout
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.own_files import is_record

_LOCK = "mindcraft-build"
_PREFIX = "mindcraft-incomplete-"
_REPLACED = "replaced"
_MARKERS = (layout.INFO_FILE, layout.METADATA_FILE)
"""TFDS opens no dataset without the first, and `Dataset` none without the second."""

_log = logging.getLogger(__name__)


@contextmanager
def staged(data_dir: epath.Path) -> Iterator[epath.Path]:
    """Yields an empty, local data folder. If the block succeeds, its dataset replaces that of `data_dir`."""
    final = _dataset_in(data_dir)
    in_bucket = storage.is_remote(data_dir)
    with write_lock(data_dir, _LOCK, f"Another build is writing to {data_dir}. Wait for it to finish."):
        _refuse_foreign_files(final)
        for path in storage.children(data_dir):
            if re.fullmatch(rf"{_PREFIX}[0-9a-f]{{32}}", path.name):  # Left by a kill.
                (_recover_in_bucket if in_bucket else _recover_on_disk)(path, final)
        staging = data_dir / f"{_PREFIX}{uuid.uuid4().hex}"
        with (_staged_in_bucket if in_bucket else _staged_on_disk)(staging, final) as folder:
            yield folder
            _refuse_foreign_files(final)  # A build may take hours.


def _dataset_in(data_dir: epath.Path) -> epath.Path:
    return data_dir / layout.NAME / layout.VERSION


@contextmanager
def write_lock(folder: epath.Path, name: str, refusal: str) -> Iterator[None]:
    """Holds the lock `name` in a folder, and leaves no lock file or new, empty folder behind."""
    lock_file = folder / f"{name}.lock"
    with provisional_folder(folder), storage.locked(folder, name, refusal):
        try:
            yield
        finally:
            if not storage.is_remote(folder) and storage.read_if_present(lock_file) == b"":
                storage.remove(lock_file)


@contextmanager
def provisional_folder(folder: epath.Path) -> Iterator[None]:
    """Makes a local folder and its parents, and afterwards removes those that are new and still empty."""
    paths = () if storage.is_remote(folder) else (folder, *folder.parents)
    made = [Path(path) for path in paths if not storage.exists(path)]
    try:
        for path in reversed(made):
            path.mkdir(exist_ok=True)
        yield
    finally:
        with suppress(OSError):  # Only an empty folder can be removed.
            for path in made:
                path.rmdir()


def _refuse_foreign_files(final: epath.Path) -> None:
    present = storage.children(final)
    own = _own_names(final, present)
    foreign = [path for path in present if path.name not in own]
    if not storage.is_remote(final):
        foreign += [path for path in (final, *present) if Path(path).is_symlink()]
        foreign += [path for path in (final.parent, final) if Path(path).is_file()]
    if foreign:
        listing = "".join(f"\n  {path}" for path in sorted(set(foreign)))
        raise MindCraftError(
            f"A build replaces all of {final}, which holds something other than a dataset that mindcraft "
            f"wrote. Move this, or choose another folder:{listing}"
        )


def _own_names(final: epath.Path, present: list[epath.Path]) -> set[str]:
    """Returns the names of the files that an earlier build wrote."""
    outline, metadata = final / layout.OUTLINE_FILE, final / layout.METADATA_FILE
    if not (is_record(outline, ("shard", "index", "record")) or is_record(metadata, ("outline_sha256",))):
        return set()
    shards = {path.name for path in present if layout.SHARD_NAME.fullmatch(path.name)}
    listed = storage.read_if_present(outline) or b""
    if hashlib.sha256(listed).hexdigest().encode() in (storage.read_if_present(metadata) or b""):
        shards = {json.loads(line)["shard"] for line in listed.splitlines()}  # it is intact
    return {*shards, *_MARKERS, layout.OUTLINE_FILE, layout.FEATURES_FILE}


@contextmanager
def _staged_on_disk(staging: epath.Path, final: epath.Path) -> Iterator[epath.Path]:
    staging.mkdir()
    try:
        yield staging
        final.parent.mkdir(exist_ok=True)
        if storage.exists(final):
            final.rename(staging / _REPLACED)
        _dataset_in(staging).rename(final)
    finally:
        _recover_on_disk(staging, final)


def _recover_on_disk(staging: epath.Path, final: epath.Path) -> None:
    if storage.exists(staging / _REPLACED) and not storage.exists(final):  # Stopped between the two renames.
        (staging / _REPLACED).rename(final)
    staging.rmtree(missing_ok=True)


@contextmanager
def _staged_in_bucket(staging: epath.Path, final: epath.Path) -> Iterator[epath.Path]:
    """Builds locally, as ArrayRecord must, and leaves the old dataset alone until all is uploaded."""
    with tempfile.TemporaryDirectory(prefix=_PREFIX) as scratch:
        yield epath.Path(scratch)
        _log.info("Uploading to %s", staging.parent)
        try:
            for file in _markers_last(_dataset_in(epath.Path(scratch))):
                storage.write_atomically(staging / file.name, storage.read_bytes(file))
        except BaseException:
            with suppress(OSError):
                _empty(staging)
            raise
    try:
        _copy_into_place(staging, final)
    except OSError as error:
        raise storage.StorageError(
            f"{error} The old dataset was being replaced, so {final} may not open until you build again."
        ) from error
    with suppress(OSError):  # The dataset is whole, and the next build clears up.
        _empty(staging)


def _copy_into_place(staging: epath.Path, final: epath.Path) -> None:
    """Copies the files over the old ones. The markers are removed first, so that a mixture never opens."""
    new = _markers_last(staging)
    for name in reversed(_MARKERS):
        storage.remove(final / name)
    storage.copy_in_bucket(staging / layout.OUTLINE_FILE, final / layout.OUTLINE_FILE)  # Marks it as ours.
    for old in storage.children(final):
        if layout.SHARD_NAME.fullmatch(old.name) and staging / old.name not in new:
            storage.remove(old)
    for file in new:
        if file.name != layout.OUTLINE_FILE:
            storage.copy_in_bucket(file, final / file.name)


def _recover_in_bucket(staging: epath.Path, final: epath.Path) -> None:
    if storage.exists(staging / layout.METADATA_FILE) and not storage.exists(final / layout.METADATA_FILE):
        _copy_into_place(staging, final)
    _empty(staging)


def _empty(staging: epath.Path) -> None:
    for file in reversed(_markers_last(staging)):
        storage.remove(file)


def _markers_last(folder: epath.Path) -> list[epath.Path]:
    return sorted(storage.children(folder), key=lambda file: (file.name in _MARKERS, file.name))
