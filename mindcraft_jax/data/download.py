"""Fetches the authors' release from the Hugging Face Hub."""

from functools import partial
from pathlib import Path
from typing import Any

from mindcraft_jax import storage
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.own_files import FileList, not_ours

RELEASE = "sled-umich/MindCraft"


def download(folder: Path, repo: str, revision: str | None) -> tuple[str, list[Path]]:
    """Copies every file of a dataset repository into `folder`. Returns the commit and the files.

    Finished files are not fetched again.
    """
    from huggingface_hub import HfApi, snapshot_download

    listed = FileList(storage.absolute(folder), "download")
    try:
        # Asked first because, with no network, `snapshot_download` takes any folder with files for done.
        info = HfApi().dataset_info(repo, revision=revision)
        fetch = partial(snapshot_download, repo, repo_type="dataset", revision=info.sha, local_dir=folder)
        planned: Any = fetch(dry_run=True)
        foreign = [one.filename for one in planned if one.will_download and listed.is_foreign(one.filename)]
        if not foreign:
            fetch()
    except Exception as error:  # The client passes on the errors of several HTTP libraries.
        cause = " ".join(str(error).split()) or type(error).__name__
        raise MindCraftError(
            f"Cannot download the dataset {repo!r}: {cause} Check the name, the network and, if access is "
            "restricted, `hf auth login`. Running the command again keeps the finished files."
        ) from error
    if foreign:
        raise not_ours(folder / foreign[0])
    names = [file.rfilename for file in info.siblings or ()]
    if missing := [name for name in names if not (folder / name).is_file()]:
        raise MindCraftError(f"The download of {repo!r} stopped before {missing[0]}. Run the command again.")
    listed.save(listed.entries | set(map(listed.entry, names)))
    return str(info.sha), [folder / name for name in names]
