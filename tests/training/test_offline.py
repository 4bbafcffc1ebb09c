"""Compute nodes with no network and a read-only dataset."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pytest

from mindcraft_jax import build, train
from mindcraft_jax.encoders import encoders
from mindcraft_jax.encoders.cache import text_vectors
from tests.paths import ROOT, TINY_BERT
from tests.small import SMALL, SmallText, small_config
from tests.training.runs import assert_identical, train_words


@pytest.mark.slow
def test_once_build_has_filled_the_cache_no_encoder_is_loaded_and_the_dataset_is_not_touched(
    small_data, tmp_path, monkeypatch
):
    def times():
        return {path: path.stat().st_mtime_ns for path in (data, *data.rglob("*"))}

    data = tmp_path / "data"
    build(small_data.parent / "games.jsonl", data, text_encoder=TINY_BERT)
    before = times()
    monkeypatch.setattr(encoders, "load_text_encoder", lambda name, pooling: pytest.fail(f"loaded {name}"))
    for protocol in ("causal", "paper"):
        config = small_config(
            epochs=1, protocol=protocol, text_encoder=TINY_BERT, task="status", batch_size=16
        )
        assert train(config, data, tmp_path / protocol)["epochs"] == 1
    assert times() == before


def test_jobs_that_race_to_fill_the_cache_do_no_harm(tmp_path, monkeypatch, caplog):
    def together(encoder, texts):
        all_encoding.wait(60)
        return encode(encoder, texts)

    def vectors(texts):
        found = text_vectors(SMALL["text_encoder"], texts, tmp_path)
        return [found[text] for text in texts]

    jobs, all_encoding, encode = [["a", "b"], ["a", "b"], ["b", "c"]], Barrier(3), SmallText.encode
    monkeypatch.setattr(SmallText, "encode", together)
    with ThreadPoolExecutor(3) as pool:
        raced = list(pool.map(vectors, jobs))
    monkeypatch.undo()
    chunks = set(tmp_path.rglob("*.npz"))
    for texts, got in zip([*jobs, "abc"], [*raced, vectors("abc")], strict=True):
        np.testing.assert_array_equal(got, encode(SmallText(), texts))
    assert set(tmp_path.rglob("*.npz")) == chunks
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


@pytest.mark.slow
def test_a_plain_run_on_a_read_only_mount_connects_to_nothing(small_data, small_run, tmp_path):
    apart = ["unshare", "--map-root-user", "--mount", "--net"]
    if not shutil.which("strace") or subprocess.run([*apart, "true"]).returncode:
        pytest.skip("needs strace, and namespaces")
    read_only = ["sh", "-c", 'mount --bind -o ro "$0" "$0" && ! touch "$0/probe" && exec "$@"', small_data]
    trace = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-e",
        "connect,sendto,sendmmsg,listen",
        "-o",
        tmp_path / "calls",
    ]
    command = [sys.executable, "-m", "mindcraft_jax", *train_words(small_data, tmp_path / "run")]
    # As in a batch script that asked for several tasks, and then runs the command without srun.
    environment = os.environ | {"SLURM_JOB_ID": "1", "SLURM_NTASKS": "4", "SLURM_PROCID": "0"}
    subprocess.run([*apart, *read_only, *trace, *command], cwd=ROOT, env=environment, check=True)
    calls = (tmp_path / "calls").read_text()
    assert "exited with 0" in calls
    assert [line for line in calls.splitlines() if "AF_INET" in line or "listen(" in line] == []
    assert_identical(tmp_path / "run", small_run)
