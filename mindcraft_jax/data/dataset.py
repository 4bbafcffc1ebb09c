"""Reads a built dataset: the games from its outline, and their frames on demand from its shards."""

import hashlib
import json
import logging
import os
import re
import struct
import tempfile
import zlib
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from etils import epath

from mindcraft_jax import storage
from mindcraft_jax.data import layout
from mindcraft_jax.data.records import Record, from_record
from mindcraft_jax.data.release import release_of
from mindcraft_jax.data.release_check import ReleaseCheck, check_release
from mindcraft_jax.errors import MindCraftError, suggest
from mindcraft_jax.game.formats.textfiles import refuse_lfs_pointer
from mindcraft_jax.game.identity import game_digest
from mindcraft_jax.game.types import FRAME_SHAPE, Frames, Game
from mindcraft_jax.game.vocabulary import SPLITS
from mindcraft_jax.tasks.tables import FAILED_CHECK

_UNPARSED = (RuntimeError, ValueError, IndexError)

_log = logging.getLogger(__name__)


class Dataset:
    """The dataset that `mindcraft build` or `tfds build` wrote into `data_dir`, as it stood when opened."""

    def __init__(self, data_dir: epath.PathLike) -> None:
        root = storage.absolute(data_dir)
        self.text_cache_dir = root / layout.TEXT_CACHE
        self._folder = _newest_version(root)
        try:
            self.metadata: layout.Metadata = json.loads(
                storage.read_bytes(self._folder / layout.METADATA_FILE)
            )
            _check_format(self.metadata["format_version"], root)
            self._outline = storage.read_bytes(self._folder / layout.OUTLINE_FILE)
            intact = hashlib.sha256(self._outline).hexdigest() == self.metadata["outline_sha256"]
        except (FileNotFoundError, json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError):
            intact = False
        if not intact:
            _refuse_lfs_pointers(self._folder)
            raise MindCraftError(
                f"The dataset in {root} is damaged, or was rebuilt while it was being opened. "
                "Try again, or run `mindcraft build` again."
            )
        self.fingerprint = self.metadata["fingerprint"]
        self.simulated = self.metadata["simulated"]
        self.outside_minecraft = self.metadata.get("outside_minecraft", False)

    def games(self, split: str | None = None) -> list[Game]:
        """Returns the games of one split or of all, by split and then by name. No frame is read yet."""
        if split is not None and split not in SPLITS:
            raise MindCraftError(f"Unknown split {split!r}. {suggest(split, SPLITS)}")
        return [game for game in self._games if split in (None, game.split)]

    @cached_property
    def release_check(self) -> ReleaseCheck | None:
        """The comparison with the authors' release, or None if no game has one of its names. Internal."""
        year = release_of(game.name for game in self._games)
        return check_release(self._games, year) if year else None

    @property
    def warnings(self) -> list[str]:
        """The warnings that go with every score on these games. Internal."""
        return [FAILED_CHECK] if self.release_check and not self.release_check.passed else []

    @property
    def official_split(self) -> str | None:
        """The official split's label. Games that only have the release's names are in no official split."""
        label = self.metadata["official_split"]
        return label if label and self.release_check and self.release_check.passed else None

    @cached_property
    def content_digests(self) -> dict[str, str]:
        """Each game's digest, by name. Copies of a game share it, even in another dataset. Internal."""
        return {game.name: game_digest(game) for game in self._games}

    @cached_property
    def _games(self) -> list[Game]:
        games = []
        for line in self._outline.splitlines():
            entry = json.loads(line)
            record = entry["record"]
            frames = _StoredFrames(os.fspath(self._folder / entry["shard"]), entry["index"], record["videos"])
            games.append(from_record(record, frames.load))
        return games


def _newest_version(root: epath.Path) -> epath.Path:
    versions = {
        tuple(map(int, path.name.split("."))): path
        for path in storage.children(root / layout.NAME)
        if re.fullmatch(r"\d+\.\d+\.\d+", path.name)
    }
    if not versions:
        raise MindCraftError(
            f"There is no dataset in {root}. Make one with `mindcraft build GAMES --data-dir D`."
        )
    _check_format(max(versions)[0], root)
    return versions[max(versions)]


def _check_format(version: int, root: epath.Path) -> None:
    if version > layout.FORMAT_VERSION:
        raise MindCraftError(
            f"The dataset in {root} has format {version}, newer than this program's {layout.FORMAT_VERSION}. "
            "Upgrade mindcraft-jax, or build the games into another folder."
        )


def _refuse_lfs_pointers(folder: epath.Path) -> None:
    """Names the cause if a dataset that seems damaged was only cloned without Git LFS."""
    for file in () if storage.is_remote(folder) else storage.children(folder):
        with suppress(OSError):  # A build may be replacing it.
            refuse_lfs_pointer(file, str(file))


@dataclass(frozen=True)
class _StoredFrames:
    """Loads one game's frames. It holds no open file, so any thread or process may use it."""

    shard: str
    index: int
    videos: Record

    def load(self, camera: str) -> Frames:
        from google.protobuf.message import DecodeError
        from tensorflow_datasets.proto import tf_example_pb2

        shard, video = epath.Path(self.shard), self.videos[camera]
        read = _read_tfrecord if f".{layout.TFRECORD}-" in shard.name else _read_array_record
        shape = (video["steps"], *FRAME_SHAPE)
        try:
            features = tf_example_pb2.Example.FromString(read(shard, self.index)).features.feature
            if features[f"videos/{camera}/sha256"].bytes_list.value != [video["sha256"].encode()]:
                raise ValueError("another video")
            packed = features[f"videos/{camera}/frames"].bytes_list.value[0]
            return np.frombuffer(zlib.decompress(packed, bufsize=int(np.prod(shape))), np.uint8).reshape(
                shape
            )
        except (FileNotFoundError, *_UNPARSED, DecodeError, struct.error, zlib.error) as error:
            _refuse_lfs_pointers(shard.parent)
            raise MindCraftError(
                f"{self.shard} no longer holds the video that it should: the dataset was rebuilt while in "
                "use, or is damaged. Start again, or run `mindcraft build` again."
            ) from error


def _read_array_record(shard: epath.Path, index: int) -> bytes:
    import grain

    def read(path: epath.Path) -> bytes:
        with grain.sources.ArrayRecordDataSource(os.fspath(path)) as source:
            return source[index]

    try:
        return read(shard)
    except (*_UNPARSED, OSError) as error:
        # Its reader raises the same types for failing storage as for damage. A copy tells them apart.
        with tempfile.TemporaryDirectory(prefix="mindcraft-") as scratch:
            storage.write_atomically(copy := epath.Path(scratch, "shard"), storage.read_bytes(shard))
            record = read(copy)
        _log.warning("Read %s at the second attempt. The first gave: %s", shard, error)
        return record


def _read_tfrecord(shard: epath.Path, index: int) -> bytes:
    """Reads one record by skipping over the earlier ones, since TensorFlow's reader cannot seek."""
    header, footer = struct.Struct("<Q4x"), 4
    start = 0
    for _ in range(index + 1):
        (length,) = header.unpack(storage.read_bytes(shard, start, header.size))
        if length >= 2**31:
            raise ValueError("longer than any protocol buffer")
        body, start = start + header.size, start + header.size + length + footer
    return storage.read_bytes(shard, body, length)
