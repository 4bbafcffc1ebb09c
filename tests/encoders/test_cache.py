import os
import shutil
import subprocess
import sys
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from etils import epath

from mindcraft_jax.encoders import cache, chunks, encoders
from mindcraft_jax.encoders.cache import text_vectors
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.views import normalise_text
from mindcraft_jax.storage import StorageError
from tests.faults import failing

PLAIN_BERT = SimpleNamespace(model_type="bert", config={}, has=lambda filename: filename == "config.json")
CHUNKS = "?" * 32 + ".npz"


def vector(text):
    return np.random.default_rng(zlib.crc32(ascii(text).encode())).random(4, np.float32)


class CountingEncoder:
    width = 4

    def __init__(self):
        self.loads, self.seen = 0, []

    def load(self, name, pooling):
        self.loads += 1
        return self

    def encode(self, texts):
        self.seen += [] if texts == list(map(normalise_text, cache.SAMPLE)) else texts
        return np.array([vector(text) for text in texts], np.float32).reshape(-1, 4)


@pytest.fixture
def encoder(monkeypatch):
    counting = CountingEncoder()
    monkeypatch.setattr(encoders, "load_text_encoder", counting.load)
    monkeypatch.setattr(encoders, "ModelFiles", lambda name: PLAIN_BERT)
    return counting


def test_each_distinct_text_is_encoded_once(encoder, tmp_path):
    odd = ["", "a\0", "a\nb", "\ud83d", "好"]
    text_vectors("bert", ["a", "A", *odd], tmp_path)
    vectors = text_vectors("bert", ["b", "a", *odd], tmp_path)
    assert sorted(encoder.seen) == sorted(map(normalise_text, ["a", "b", *odd]))
    for text in ["a", "b", *odd]:
        np.testing.assert_array_equal(vectors[text], vector(normalise_text(text)), strict=True)


@pytest.mark.parametrize("texts", [["a"], []])
def test_a_filled_cache_does_not_load_the_encoder(encoder, tmp_path, texts):
    assert [text_vectors("bert", texts, tmp_path).width for _ in range(2)] == [4, 4]
    assert encoder.loads == 1


def test_a_filled_cache_imports_no_heavy_library(encoder, tmp_path):
    text_vectors("bert", ["a"], tmp_path)
    script = f"""
import sys
from mindcraft_jax.encoders.cache import text_vectors
assert text_vectors("bert", ["a"], {str(tmp_path)!r}).width == 4
assert not {{"transformers", "jax"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, env=os.environ | {"HF_HUB_OFFLINE": "1"})


def test_with_no_model_files_cached_pooler_outputs_must_be_asked_for(encoder, tmp_path, monkeypatch):
    def out_of_reach(name):
        raise MindCraftError("No network.")

    text_vectors("bert", ["a"], tmp_path, "pooler")
    monkeypatch.setattr(encoders, "ModelFiles", out_of_reach)
    with pytest.raises(MindCraftError, match="give text_pooling=pooler"):
        text_vectors("bert", ["a"], tmp_path)
    assert (text_vectors("bert", ["a"], tmp_path, "pooler").width, encoder.loads) == (4, 1)


def test_encoders_do_not_share_vectors_and_no_folder_means_no_cache(encoder, tmp_path):
    for name, folder in [("one", tmp_path), ("two", tmp_path), ("one", None), ("one", None)]:
        text_vectors(name, ["a"], folder)
    assert encoder.seen == ["a"] * 4


def test_a_model_folder_is_known_by_its_contents(encoder, tmp_path):
    weights = tmp_path / "model" / "model.safetensors"
    weights.parent.mkdir()
    weights.write_text("old")
    text_vectors(str(weights.parent), ["a"], tmp_path)
    text_vectors(str(shutil.copytree(weights.parent, tmp_path / "moved")), ["a"], tmp_path)
    assert encoder.loads == 1
    before = weights.stat()
    weights.write_text("new")
    os.utime(weights, ns=(before.st_atime_ns, before.st_mtime_ns))
    text_vectors(str(weights.parent), ["a"], tmp_path)
    assert encoder.loads == 2


def test_each_revision_of_a_hub_model_has_its_own_vectors(encoder, tmp_path, monkeypatch):
    for revision, loads in [("old", 1), ("new", 2), ("old", 2), (None, 2)]:
        monkeypatch.setattr(chunks, "cached_revision", lambda name, revision=revision: revision)
        memory = cache.TextCache("bert", tmp_path, read_only=False)
        memory.vectors(["a"])
        assert (memory.identity, encoder.loads) == (revision or "old", loads)
    monkeypatch.setattr(chunks, "cached_revision", lambda name: "downloaded just now")
    with pytest.raises(MindCraftError, match="this command began with old"):
        memory.vectors(["b"])


def test_a_cache_that_cannot_be_written_still_serves(encoder, tmp_path, monkeypatch, caplog):
    def refuse(path, content):
        raise PermissionError(13, "Permission denied")

    text_vectors("bert", ["a"], tmp_path)
    monkeypatch.setattr(type(epath.Path(tmp_path)), "write_bytes", refuse)  # File modes do not bind root.
    vectors = text_vectors("bert", ["a", "b"], tmp_path)
    np.testing.assert_array_equal(vectors["b"], vector("b"))
    assert encoder.seen == ["a", "b"]
    assert "stay in memory" in caplog.text


@pytest.mark.parametrize("kept", [0, 10, 300])
def test_a_damaged_chunk_is_encoded_again(encoder, tmp_path, caplog, kept):
    text_vectors("bert", ["a"], tmp_path)
    (chunk,) = tmp_path.rglob(CHUNKS)
    chunk.write_bytes(chunk.read_bytes()[:kept])
    np.testing.assert_array_equal(text_vectors("bert", ["a"], tmp_path)["a"], vector("a"))
    assert chunk.name in caplog.text


def test_an_interrupted_job_keeps_its_finished_chunks(encoder, tmp_path, monkeypatch):
    def encode_until_c(texts):
        if "c" in texts:
            raise KeyboardInterrupt
        return CountingEncoder().encode(texts)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(cache, "_TEXTS_PER_CHUNK", 2)
        patch.setattr(encoder, "encode", encode_until_c)
        text_vectors("bert", "abcd", tmp_path)
    text_vectors("bert", "abcd", tmp_path)
    assert encoder.seen == ["c", "d"]


def test_racing_jobs_lose_nothing(encoder, tmp_path, monkeypatch):
    jobs = [["shared", f"own {'abcd'[job % 4]}"] for job in range(8)]
    everyone_has_missed = threading.Barrier(len(jobs))

    def load_together(name, pooling):
        everyone_has_missed.wait()
        return encoder

    with monkeypatch.context() as patch, ThreadPoolExecutor(len(jobs)) as pool:
        patch.setattr(encoders, "load_text_encoder", load_together)
        list(pool.map(lambda texts: text_vectors("bert", texts, tmp_path), jobs))
    vectors = text_vectors("bert", encoder.seen, tmp_path)
    assert (encoder.loads, len(vectors)) == (0, 5)
    assert all(np.array_equal(vectors[text], vector(text)) for text in encoder.seen)


def test_a_users_file_in_the_cache_is_neither_read_nor_changed(encoder, tmp_path, caplog):
    text_vectors("bert", ["a"], tmp_path)
    (mine := next(tmp_path.rglob(CHUNKS)).with_name("mine.npz")).write_text("mine")
    text_vectors("bert", ["a", "b"], tmp_path)
    assert (mine.read_text(), "mine.npz" in caplog.text) == ("mine", False)


@pytest.mark.parametrize(("owner", "name"), [(os, "listdir"), (Path, "open")])
def test_failing_storage_is_no_empty_or_damaged_cache(encoder, tmp_path, owner, name):
    text_vectors("bert", ["a"], tmp_path)
    with failing(owner, name, times=1, on=str(tmp_path)):
        text_vectors("bert", ["a"], tmp_path)
    with failing(owner, name, on=str(tmp_path)), pytest.raises(StorageError):
        text_vectors("bert", ["a"], tmp_path)
    assert encoder.seen == ["a"]
