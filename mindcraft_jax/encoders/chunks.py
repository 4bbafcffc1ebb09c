"""The files of the caches. Each is written atomically and never changed, so jobs need no lock."""

import hashlib
import io
import logging
import zipfile
from pathlib import Path

import numpy as np
from etils import epath

from mindcraft_jax import storage
from mindcraft_jax.encoders.model_files import cached_revision
from mindcraft_jax.errors import MindCraftError

_FORMAT = "v1"

_log = logging.getLogger(__name__)


class Chunks:
    """One encoder's folder of `.npz` files. Without a `cache_dir`, it reads and writes nothing."""

    def __init__(self, cache_dir: epath.PathLike | None, key: str, *, read_only: bool = False) -> None:
        self._folder = None if cache_dir is None else epath.Path(cache_dir) / _FORMAT / key[:32]
        self._read_only = read_only

    def names(self) -> list[str]:
        files = storage.children(self._folder) if self._folder else ()
        return [path.stem for path in files if path.suffix == ".npz"]

    def read(self, name: str, *keys: str) -> list[np.ndarray] | None:
        """Returns the chunk's arrays called `keys`, or None if the chunk is absent or damaged."""
        path = self._folder and self._folder / f"{name}.npz"
        if not path or (content := storage.read_if_present(path)) is None:
            return None
        try:
            with np.load(io.BytesIO(content), allow_pickle=False) as chunk:
                return [chunk[key] for key in keys]
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            _log.warning("Ignoring %s, a damaged part of the cache; delete it. (%s)", path, error)
            return None

    def write(self, name: str, **arrays: np.ndarray) -> None:
        if self._folder is None or self._read_only or storage.exists(self._folder / f"{name}.npz"):
            return
        content = io.BytesIO()
        np.savez(content, **arrays)  # type: ignore[arg-type]
        try:
            storage.write_atomically(self._folder / f"{name}.npz", content.getvalue())
        except OSError as error:
            _log.warning("Cannot write to the cache, so the vectors stay in memory: %s", error)
            self._read_only = True


class ModelChunks(Chunks):
    """A pretrained model's folder. Each revision of a Hub model has its own.

    Attributes:
        identity: The hash of a folder's files, or the Hub revision. It is empty while that is not known.
    """

    def __init__(self, cache_dir: epath.PathLike | None, name: str, key: str, *, read_only: bool) -> None:
        super().__init__(cache_dir, key, read_only=read_only)
        self._hub_name = None if Path(name).expanduser().is_dir() else name
        self.identity = key
        if self._hub_name:
            # The note says which revision filled the cache, so that it serves without the model's files.
            recorded = self.read("revision", "revision")
            self.identity = cached_revision(name) or (str(recorded[0]) if recorded else "")
            if recorded and self.identity != str(recorded[0]):
                key = hashlib.sha256(f"{key} {self.identity}".encode()).hexdigest()
                super().__init__(cache_dir, key, read_only=read_only)
            elif not recorded and self.names():
                self.confirm_revision()

    def confirm_revision(self) -> None:
        """Records the Hub revision. Call it after loading the model, which may download another one."""
        if not (self._hub_name and (revision := cached_revision(self._hub_name))):
            return
        if self.identity not in ("", revision):
            raise MindCraftError(
                f"The Hub has just given revision {revision} of {self._hub_name}, and this command began "
                f"with {self.identity}. Run it again."
            )
        self.identity = revision
        self.write("revision", revision=np.array(revision))
