"""Checks that a file of the authors' weights, once imported, predicts what their code did."""

import json

import numpy as np
from scipy.special import softmax

from mindcraft_jax.game.vocabulary import ANSWERS
from tests import reference


def assert_import_gives_the_sample_logits(mindcraft, tmp_path, core, inputs, name, save):
    save(reference.state_dict(core), tmp_path / name)
    options = ["--task", "task", "--inputs", inputs, "--text-encoder", "tests.reference:SampleText"]
    assert mindcraft("import-weights", tmp_path / name, "--workdir", tmp_path / "run", *options).code == 0
    lines = mindcraft("predict", tmp_path / "run", reference.MODEL_GAME, "--json").out.splitlines()
    printed = list(map(json.loads, lines))
    cases = [case for case in reference.expected(core)["logits"] if case["inputs"] == inputs]
    wanted = softmax([row for case in cases for row in case["heads"]["q23"]], -1)
    got = [[one["probabilities"][answer] for answer in ANSWERS["task"]] for one in printed]
    np.testing.assert_allclose(got, wanted, rtol=2e-5)
    again = mindcraft("import-weights", tmp_path / name, "--workdir", tmp_path / "run", *options)
    assert (again.code, "already holds a run" in again.err) == (2, True)
