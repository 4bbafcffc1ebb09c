"""In a clone without Git LFS, any large file that we wrote may be a pointer. It is not called damaged."""

import shutil

import pytest

from mindcraft_jax import Dataset, MindCraftError
from tests.game.folders import LFS_POINTER
from tests.small import build_small


@pytest.mark.parametrize("name", ["outline.jsonl", "*-train.array_record-*"])
def test_a_file_of_a_dataset(tmp_path, name):
    data = build_small(tmp_path, video=True, seconds=18)
    (file,) = data.rglob(name)
    file.write_bytes(LFS_POINTER)
    with pytest.raises(MindCraftError, match=f"{file.name}.*git lfs pull"):
        Dataset(data).games("train")[0].videos["player1"].load()


@pytest.mark.parametrize("name", ["model.safetensors", "model.torch"])
def test_a_file_of_weights(mindcraft, tmp_path, name):
    (tmp_path / name).write_bytes(LFS_POINTER)
    done = mindcraft("import-weights", tmp_path / name, "--workdir", tmp_path / "run")
    assert (done.code, "git lfs pull" in done.err) == (2, True)


def test_a_file_of_a_checkpoint(mindcraft, small_run, tmp_path):
    run = shutil.copytree(small_run, tmp_path / "run")
    largest = max((run / "checkpoints" / "best").rglob("*"), key=lambda file: file.stat().st_size)
    largest.write_bytes(LFS_POINTER)
    done = mindcraft("export-weights", run, tmp_path / "model.safetensors")
    assert (done.code, "git lfs pull" in done.err, "Delete" in done.err) == (2, True, False)
