"""The example's parts train and evaluate through the command line."""

import json

import pytest

import mindcraft_jax
from tests.paths import ROOT
from tests.small import SMALL_OVERRIDES, best_weights, build_small

PARTS = [
    "core=my_parts:FadingCore",
    "frame_encoder=my_parts:MeanColours",
    "text_encoder=my_parts:HashedWords",
]


@pytest.mark.parametrize(
    ("overrides", "weight", "shape"),
    [
        (
            [*PARTS, "inputs=D+V", "options.half_life=1", "learning_rate=0.003"],
            "core/linear/kernel",
            (2 + 256 + 100 + 32, 32),
        ),
        (["model=my_parts:QuestionOnly", "learning_rate=0.05"], "heads/status/kernel", (100, 3)),
    ],
)
def test_parts_from_outside_learn(mindcraft, monkeypatch, tmp_path, overrides, weight, shape):
    monkeypatch.syspath_prepend(ROOT / "examples")
    data, run = build_small(tmp_path, video="inputs=D+V" in overrides, seconds=15), tmp_path / "run"
    settings = [*SMALL_OVERRIDES, "task=status", "epochs=4", *overrides]
    assert mindcraft("train", "transformer", "--data-dir", data, "--workdir", run, *settings).code == 0
    assert best_weights(run).params[weight].shape == shape
    assert json.loads(mindcraft("evaluate", run, "--json").out)["status"]["weighted_f1"] > 0.9


def test_every_public_name_exists_and_is_documented():
    manual = (ROOT / "docs" / "api.md").read_text()
    for name in mindcraft_jax.__all__:
        assert getattr(mindcraft_jax, name).__name__ == name
        assert f"`{name}" in manual, name
