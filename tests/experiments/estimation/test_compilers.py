"""`estimate` through the real compilers, in a network of loopback alone. `make test-compilers` runs these."""

import importlib.util
import json
import os
import subprocess
import sys

import pytest

from mindcraft_jax import build, write_transcript
from tests.encoders.made_up_bert import write_bert
from tests.encoders.tiny_bert import change_config
from tests.paths import ROOT
from tests.small import random_game

DEVICE = {"gpu": "h100", "tpu": "v5e"}.get(os.environ.get("MINDCRAFT_TEST_COMPILER"))
needs_a_compiler = pytest.mark.skipif(not DEVICE, reason="run by `make test-compilers`")


def estimate(*words):
    command = ["unshare", "--map-root-user", "--net", sys.executable, "-m", "mindcraft_jax", "estimate"]
    done = subprocess.run([*command, *map(str, words)], cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.slow
@needs_a_compiler
def test_a_step_with_video_compiles_and_fits(tmp_path):
    data = tmp_path / "data"  # with no validation games, so that only the update is compiled
    write_transcript([random_game(seed, 200, split="train") for seed in range(8)], tmp_path / "games.jsonl")
    build(tmp_path / "games.jsonl", data)
    summary = json.loads(estimate("paper_lstm", "--device", DEVICE, "--data-dir", data, "--json"))
    (run,) = summary["settings"]
    assert (summary["fits"], run["updates"], summary["padding"]) == (True, 1000 * 16, 256 / 200)
    assert (summary["programs"], summary["disk_bytes"]) == (1, run["disk_bytes"])
    assert 4 * 200 < run["launches"] < 7 * 200  # two kernels a step in each direction, and the rest
    assert 4 * 4 * 12e6 < run["disk_bytes"] < 7 * 4 * 13e6
    # It holds at least the weights and Adam's moments, and cannot read the LSTM's kernel in no time.
    assert 3 * 4 * 12e6 < summary["peak_bytes"] < 2e9
    assert 1e-3 < 3600 * summary["hours"] / run["updates"] < 50e-3


@pytest.mark.slow
@pytest.mark.skipif(DEVICE != "h100", reason="run by `make test-compilers`")
@pytest.mark.parametrize(("way", "copies", "most_bytes"), [("lora", 1, 16e9), ("full", 4, 40e9)])
def test_bert_large_can_be_fine_tuned_on_the_longest_game(way, copies, most_bytes, tmp_path):
    write_bert(bert := tmp_path / "bert")  # Only its sizes and its tokenizer are read.
    sizes = {"hidden_size": 1024, "num_hidden_layers": 24, "num_attention_heads": 16, "vocab_size": 30522}
    change_config(bert, **sizes, intermediate_size=4096, max_position_embeddings=512)
    write_transcript([random_game(0, 1646, split="train")], tmp_path / "games.jsonl")
    build(tmp_path / "games.jsonl", data := tmp_path / "data")
    settings = ["inputs=D", f"text_encoder={bert}", f"text_training={way}"]
    summary = json.loads(estimate("transformer", "--device", DEVICE, "--data-dir", data, "--json", *settings))
    bert_bytes = 4 * 335e6
    assert copies * bert_bytes < summary["peak_bytes"] < most_bytes
    assert (summary["disk_bytes"] > bert_bytes) == (way == "full")


@pytest.mark.slow
@needs_a_compiler
@pytest.mark.parametrize("setting", ["width=1000000", "batch_size=10000000000"])
def test_what_is_far_too_large_is_not_compiled(setting):
    table = estimate("table2", "--device", "a100" if DEVICE == "h100" else DEVICE, setting)
    assert table.count(" NO ") == 19
    assert "not a timing" in table and "paper's lengths" in table


@pytest.mark.parametrize(
    ("device", "module", "extra"), [("h100", "jax_cuda12_plugin", "gpu"), ("v5e", "libtpu", "tpu")]
)
def test_without_its_compiler_it_says_how_to_get_it(mindcraft, monkeypatch, device, module, extra):
    if importlib.util.find_spec(module):
        pytest.skip("the compiler is installed")
    monkeypatch.setattr("os.environ", {})
    result = mindcraft("estimate", "table2", "--device", device)
    assert (result.code, f"pip install '.[estimate-{extra}]'" in result.err) == (2, True)
