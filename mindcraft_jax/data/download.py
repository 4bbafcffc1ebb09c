"""Fetches the authors' release from the Hugging Face Hub."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from mindcraft_jax import storage
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.own_files import FileList, not_ours

RELEASE = "sled-umich/MindCraft"


@dataclass(frozen=True)
class Download:
    commit: str
    files: tuple[Path, ...]


def download(folder: str | os.PathLike[str], repo: str = RELEASE, revision: str | None = None) -> Download:
    """Copies every file of a dataset repository into `folder`. Finished files are not fetched again."""
    from huggingface_hub import HfApi, snapshot_download

    listed = FileList(storage.absolute(folder), "download")
    with _explaining_failure(repo):
        # Asked first because, with no network, `snapshot_download` takes any folder with files for done.
        info = HfApi().dataset_info(repo, revision=revision)
        fetch = partial(
            snapshot_download, repo, repo_type="dataset", revision=info.sha, local_dir=Path(folder)
        )
        planned: Any = fetch(dry_run=True)
    for file in planned:
        if file.will_download and listed.is_foreign(file.filename):
            raise not_ours(Path(folder, file.filename))
    with _explaining_failure(repo):
        fetch()
    names = [file.rfilename for file in info.siblings or ()]
    files = tuple(Path(folder, name) for name in names)
    if missing := [file for file in files if not file.is_file()]:
        raise MindCraftError(f"The download of {repo!r} stopped before {missing[0]}. Run the command again.")
    listed.save(listed.entries | set(map(listed.entry, names)))
    return Download(str(info.sha), files)


@contextmanager
def _explaining_failure(repo: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The client passes on the errors of several HTTP libraries.
        cause = " ".join(str(error).split()) or type(error).__name__
        raise MindCraftError(
            f"Cannot download the dataset {repo!r}: {cause} Check the name, the network and, if access is "
            "restricted, `hf auth login`. Running the command again keeps the finished files."
        ) from error
