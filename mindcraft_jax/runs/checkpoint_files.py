"""Which checkpoints a folder holds, and which files in them are ours. Imports neither Orbax nor JAX."""

import re
from contextlib import suppress

from etils import epath

from mindcraft_jax import storage
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.own_files import FileList, walk

ITEMS = ("arrays", "facts")
COMMIT_FILE = "commit_success.txt"
"""A bucket cannot rename a folder, so there Orbax writes under the final name and adds this file last."""


def checkpoint_numbers(folder: epath.Path) -> list[int]:
    """Returns the numbers of the checkpoints that were saved completely, in order."""
    numbered = (path for path in storage.children(folder) if re.fullmatch(r"[0-9]+", path.name))
    return sorted(
        int(one.name) for one in numbered if not storage.is_remote(one) or storage.exists(one / COMMIT_FILE)
    )


def list_files(checkpoint: epath.Path) -> None:
    """Records what Orbax has just written. Only names are kept, as a damaged checkpoint is still ours."""
    FileList(checkpoint, "checkpoint").save(
        [f"- {path.relative_to(checkpoint)}" for path in walk(checkpoint)]
    )


def foreign_file(checkpoint: epath.Path) -> epath.Path | None:
    """Returns a file of the user's that would be deleted with the checkpoint, if there is one."""
    if checkpoint.is_file():
        return checkpoint
    names: set[str] = set()
    with suppress(MindCraftError):  # the list may be damaged too
        names = FileList(checkpoint, "checkpoint").names()
    for path in walk(checkpoint):
        name = str(path.relative_to(checkpoint))
        # There is no list after a killed save, or in an earlier release's checkpoint.
        ours = name in names if names else name.startswith((*ITEMS, "_", COMMIT_FILE))
        if not ours and name != ".checkpoint-files.json" and path.is_file():
            return path
    return None
