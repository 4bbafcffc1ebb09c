"""Fetches the authors' release from the Hugging Face Hub."""

import os
from dataclasses import dataclass
from pathlib import Path

from mindcraft_jax.errors import MindCraftError

RELEASE = "sled-umich/MindCraft"


@dataclass(frozen=True)
class Download:
    commit: str
    files: tuple[Path, ...]


def download(folder: str | os.PathLike[str], repo: str = RELEASE, revision: str | None = None) -> Download:
    """Copies every file of a dataset repository into `folder`. Files that are already there are kept."""
    from huggingface_hub import HfApi, snapshot_download

    try:
        # Asked first because, with no network, `snapshot_download` takes any folder with files for done.
        info = HfApi().dataset_info(repo, revision=revision)
        snapshot_download(repo, repo_type="dataset", revision=info.sha, local_dir=Path(folder))
    except Exception as error:  # The client passes on the errors of several HTTP libraries.
        cause = " ".join(str(error).split()) or type(error).__name__
        raise MindCraftError(
            f"Cannot download the dataset {repo!r}: {cause} Check the name, the network and, if access is "
            "restricted, `hf auth login`. Running the command again keeps the finished files."
        ) from error
    files = tuple(Path(folder) / file.rfilename for file in info.siblings or ())
    if missing := [file for file in files if not file.is_file()]:
        raise MindCraftError(f"The download of {repo!r} stopped before {missing[0]}. Run the command again.")
    return Download(str(info.sha), files)
