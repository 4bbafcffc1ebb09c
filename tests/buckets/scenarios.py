"""`gs://` paths through gcsfs, TensorStore and ArrayRecord's client. `test_real_clients.py` starts these."""

import asyncio
import json
import os
import socket
import subprocess
import sys
from types import SimpleNamespace
from urllib.request import urlopen

import pytest
from etils import epath

from mindcraft_jax import Dataset, MindCraftError, build, evaluate, load_config, storage, train
from mindcraft_jax.data.staging import staged
from tests.buckets.emulator import BUCKET, CLIENTS, URL
from tests.dataset.corpora import game, named_twice, transcript
from tests.small import random_game
from tests.training.runs import assert_identical, train_until

SHARD = "mindcraft-train.array_record-00000-of-00001"


def set_faults(**faults):
    """Gives the count of failures sent since the last call, by client and status."""
    with urlopen(f"{URL}/faults", json.dumps(faults).encode()) as response:
        return json.load(response)


@pytest.fixture(scope="module", autouse=True)
def emulator():
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    assert os.environ["STORAGE_EMULATOR_HOST"] == URL
    command = [sys.executable, "-m", "tests.buckets.emulator"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        yield


@pytest.fixture
def root(tmp_path, monkeypatch):
    """An empty folder in the bucket. gcsfs retries as often as ever, but without its pauses."""
    monkeypatch.setattr("gcsfs.retry.asyncio", SimpleNamespace(sleep=lambda seconds: asyncio.sleep(0)))
    monkeypatch.setattr(storage, "HEARTBEAT_SECONDS", 0.2)
    set_faults()
    return epath.Path(f"gs://{BUCKET}/{tmp_path.name}")


def objects(folder):
    client = epath.backend.fsspec_backend.fs(folder)
    paths = [epath.Path(f"gs://{name}") for name in client.find(str(folder))]
    return {str(path.relative_to(folder)): storage.read_bytes(path) for path in paths}


def test_build_train_with_video_resume_and_evaluate_while_requests_fail(root, tmp_path, caplog):
    splits = ["train", "train", "validation", "test"]
    games = transcript(
        tmp_path, *(random_game(at, 12, video=True, split=split) for at, split in enumerate(splits))
    )
    config = load_config("grounded", inputs="D+V", epochs=3, batch_size=2)
    build(games, tmp_path / "data")
    train(config, tmp_path / "data", tmp_path / "run")

    set_faults(every={"gcsfs": 23, "tensorstore": 60, "array_record": 100})
    build(games, root / "data")
    train_until(3, config, root / "data", root / "run")
    train(config, root / "data", root / "run")
    scores = evaluate(root / "run")
    assert set_faults().keys() == {
        f"{client} {status}" for client in CLIENTS.values() for status in (429, 503)
    }
    assert "second attempt" not in caplog.text  # ArrayRecord's own client read every video.

    for name, content in objects(root / "run").items():
        storage.write_atomically(epath.Path(tmp_path, "fetched", name), content)
    assert_identical(tmp_path / "fetched", tmp_path / "run")
    assert scores == evaluate(tmp_path / "run")


def test_a_rebuild_leaves_only_the_new_dataset(root, tmp_path):
    set_faults(every={"gcsfs": 5})
    build(transcript(tmp_path, game("a"), game("b", "test")), root)
    build(transcript(tmp_path, game("new", shade=5)), root)
    assert Dataset(root).games() == [game("new", shade=5)]
    files = ["dataset_info.json", "features.json", "metadata.json", SHARD, "outline.jsonl"]
    assert sorted(objects(root)) == [f"mindcraft/1.0.0/{name}" for name in files]


def test_an_outage_during_the_upload_keeps_the_old_dataset(mindcraft, root, tmp_path):
    build(transcript(tmp_path, game("old")), root)
    before = objects(root)
    set_faults(down="POST /upload.*")
    done = mindcraft("build", transcript(tmp_path, game("new")), "--data-dir", root)
    assert (done.code, objects(root)) == (2, before)
    assert done.err.endswith("Service Unavailable, 503.\n")


def test_an_outage_during_the_swap_gives_no_mixture_and_the_next_build_completes_it(root, tmp_path):
    build(transcript(tmp_path, game("old")), root)
    set_faults(down="rewriteTo.*array_record")
    with pytest.raises(storage.StorageError, match="may not open until you build again"):
        build(transcript(tmp_path, game("new", shade=5)), root)
    set_faults()
    with pytest.raises(MindCraftError, match="mindcraft build"):
        Dataset(root)
    assert not storage.exists(root / "mindcraft/1.0.0/dataset_info.json")
    with pytest.raises(MindCraftError, match="two games"):
        build(named_twice(tmp_path), root)
    assert Dataset(root).games() == [game("new", shade=5)]
    assert [path.name for path in storage.children(root)] == ["mindcraft"]


@pytest.mark.parametrize("down", [r"GET .*/o\?", "GET .*metadata.json", "GET .*outline.jsonl"])
def test_an_outage_is_not_taken_for_a_missing_or_damaged_dataset(root, tmp_path, down):
    games = transcript(tmp_path, game("a"))
    build(games, root)
    before = objects(root)
    set_faults(down=down)
    for use in (lambda: Dataset(root), lambda: build(games, root)):
        with pytest.raises(storage.StorageError, match=r"Cannot (list|read) gs://.*503"):
            use()
    set_faults()
    assert objects(root) == before


def test_absence_is_told_from_an_outage_and_no_listing_is_remembered(root):
    assert (storage.exists(root), storage.children(root), storage.read_if_present(root / "a")) == (
        False,
        [],
        None,
    )
    storage.write_atomically(root / "a", b"content")
    assert (storage.children(root), storage.children(root / "a")) == ([root / "a"], [])
    urlopen(
        f"{URL}/upload/storage/v1/b/{BUCKET}/o?uploadType=media&name={root.name}/b", b"another host's"
    ).close()
    assert (storage.exists(root / "b"), storage.read_bytes(root / "b", 2, 5)) == (True, b"other")
    set_faults(down="GET")
    for ask in (storage.exists, storage.children, storage.read_if_present):
        with pytest.raises(storage.StorageError, match="503"):
            ask(root / "a")


def test_a_foreign_file_a_second_build_and_a_missing_bucket_are_refused(root, tmp_path):
    games = transcript(tmp_path, game("a"))
    build(games, root)
    with pytest.raises(MindCraftError, match="Another build"), staged(root):
        build(games, root)
    storage.write_atomically(root / "mindcraft/1.0.0/notes.txt", b"mine")
    before = objects(root)
    with pytest.raises(MindCraftError, match=r"notes\.txt"):
        build(games, root)
    assert objects(root) == before
    with pytest.raises(storage.StorageError, match="there is no bucket absent"):
        build(games, "gs://absent/data")
