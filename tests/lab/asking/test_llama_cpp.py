"""`ask` and `simulate` against a real server and a real model, on loopback."""

import json
import shutil
import subprocess

import pytest

from mindcraft_jax import MindCraftError, ReadOptions, ask, build, read_games, simulate, write_transcript
from mindcraft_jax.game.vocabulary import ANSWERS
from mindcraft_jax.lab.sim.truth import read_recording
from tests.ports import free_port
from tests.small import random_game

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("llama-server"), reason="llama.cpp is not installed"),
]

# SmolLM2 knows that, so a right answer shows that the model, the chat and the tokens all got through.
PROMPT = "{{ id }}\nIs Paris the capital of France? Say yes or no."


@pytest.fixture
def endpoint(tmp_path):
    from tests.lab.asking.gguf_file import write_gguf

    write_gguf("HuggingFaceTB/SmolLM2-135M-Instruct", model := tmp_path / "model.gguf")
    port = free_port()
    words = f"--host 127.0.0.1 --port {port} --ctx-size 2048 --parallel 2 --threads 1 --offline".split()
    with subprocess.Popen(["llama-server", "--model", model, *words]) as server:
        yield f"http://127.0.0.1:{port}/v1"  # Retries see `ask` through the server's start.
        server.kill()
    model.unlink()


def test_a_real_model_answers_with_and_without_a_schema(endpoint, tmp_path):
    write_transcript([random_game(0, split="test").until(13)], tmp_path / "games.jsonl")
    build(tmp_path / "games.jsonl", data := tmp_path / "data")

    def predictions(name, **options):
        ask(endpoint, "smollm2", data, tmp_path / name, retries=12, workers=2, **options)
        stored = (tmp_path / name / "evaluation/test/predictions.jsonl").read_text()
        return list(map(json.loads, stored.splitlines()))

    # With the default options, the schema makes even this model answer every question.
    with_schema = predictions("default")
    assert len(with_schema) == 6
    for line in with_schema:
        assert line["predicted"] in ANSWERS[line["task"]]
        assert min(line["probabilities"].values()) > 0
        assert sum(line["probabilities"].values()) == pytest.approx(1)

    (prompt := tmp_path / "prompt.txt").write_text(PROMPT)
    (rules := tmp_path / "rules.txt").write_text("Reply with one word.")
    free = {"tasks": ["status"], "parameters": {"response_format": None}}
    without = predictions("free", prompt=prompt, rules=rules, **free)
    assert len(without) == 2
    for line in without:
        assert line["probabilities"]["YES"] > line["probabilities"]["NO"] > 0

    free["parameters"]["max_tokens"] = 1
    with pytest.raises(MindCraftError, match="cut short"):
        predictions("starved", **free)

    prompt.write_text("{{ id }}" + " word" * 3000)
    with pytest.raises(MindCraftError, match="refused the prompts"):
        predictions("long", prompt=prompt)


def test_a_real_model_plays_a_game_however_badly(endpoint, tmp_path):
    spec, small = f"llm:smollm2@{endpoint}", {"plans": "authors", "complexity": (2, 2), "video": False}
    simulate(tmp_path / "games", 1, player1=spec, max_requests=4, retries=12, **small)
    (game,) = read_games(tmp_path / "games", ReadOptions(strict=True))
    counts = read_recording(game, next((tmp_path / "games" / "main_logs").iterdir())).counts[0]
    assert game.played_by == ("llm:smollm2", "script")
    assert counts["bad_replies"] < counts["requests"] == 4 and counts["prompt_tokens"] > 4 * 400
