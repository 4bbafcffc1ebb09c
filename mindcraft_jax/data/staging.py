"""Builds a dataset out of sight, and puts it in place only when it is whole."""

import fcntl
import os
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from etils import epath

from mindcraft_jax.data import layout
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.storage import is_remote

_PREFIX = "mindcraft-incomplete-"
_REPLACED = "replaced"


@contextmanager
def staged(data_dir: epath.Path) -> Iterator[epath.Path]:
    """Gives an empty data folder. If the block succeeds, its dataset replaces that of `data_dir`."""
    final = _dataset_in(data_dir)
    if final.is_dir() and any(final.iterdir()) and not _is_dataset(final):
        raise MindCraftError(
            f"{final} holds something other than a dataset. Move it, or choose another folder."
        )
    with ExitStack() as stack:
        stack.enter_context(_folder_kept_if_used(data_dir))
        if stack.enter_context(_only_builder(data_dir)):
            for left_by_a_kill in [path for path in data_dir.iterdir() if path.name.startswith(_PREFIX)]:
                _discard(left_by_a_kill, final)
        staging = data_dir / f"{_PREFIX}{uuid.uuid4().hex}"
        staging.mkdir()
        stack.callback(_discard, staging, final)
        yield staging
        final.parent.mkdir(exist_ok=True)
        if final.exists():
            final.rename(staging / _REPLACED)
        _dataset_in(staging).rename(final)


def _dataset_in(data_dir: epath.Path) -> epath.Path:
    return data_dir / layout.NAME / layout.VERSION


def _is_dataset(folder: epath.Path) -> bool:
    return any((folder / name).exists() for name in (layout.OUTLINE_FILE, "dataset_info.json"))


def _discard(staging: epath.Path, final: epath.Path) -> None:
    if (staging / _REPLACED).exists() and not final.exists():  # Stopped between the two renames.
        (staging / _REPLACED).rename(final)
    staging.rmtree(missing_ok=True)


@contextmanager
def _folder_kept_if_used(folder: epath.Path) -> Iterator[None]:
    made = [path for path in (folder, *folder.parents) if not is_remote(path) and not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield
    finally:
        with suppress(OSError):  # Only an empty folder can be removed.
            for path in made:
                os.rmdir(path)  # noqa: PTH106 (epath's rmdir is not atomic)


@contextmanager
def _only_builder(folder: epath.Path) -> Iterator[bool]:
    """Refuses a second build. Gives False where there are no locks. A lock dies with its process."""
    if is_remote(folder):
        yield False
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield _lock(descriptor, folder)
    finally:
        os.close(descriptor)


def _lock(descriptor: int, folder: epath.Path) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise MindCraftError(f"Another build is writing to {folder}. Wait for it to finish.") from None
    except OSError:  # Some network file systems.
        return False
    return True
