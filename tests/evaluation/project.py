"""A user's project: a module of parts that can be edited between commands, and a tiny config that uses it."""

import importlib
import sys

from mindcraft_jax import load_config, sweep

SOURCE = """
import numpy as np
from flax import nnx
from mindcraft_jax import ChoiceTask, Feature, Model, TextEncoder, answers_of
from mine_helpers import SIGN


class M(Model):
    def __init__(self, config, text_width, rngs):
        heads = {task: nnx.Linear(100, len(answers_of(task)), rngs=rngs) for task in config.task}
        self.heads = nnx.Dict(heads)

    def __call__(self, batch, keys=None):
        heard = batch.text.mean((1, 2))[:, None, None]
        noise = 1.0 if keys is None else 1.00
        return {task: SIGN * head(batch.question + heard) * noise for task, head in self.heads.items()}


class Words(TextEncoder):
    width = 2

    def encode(self, texts):
        return np.array([[len(text) / 10, "cyan" in text] * (self.width // 2) for text in texts], np.float32)


class Clock(Feature):
    name, width = "clock", 1

    def encode(self, view):
        return np.arange(view.steps)[:, None] / 60


class Wording(ChoiceTask):
    answers = ("self", "other")

    def right_answers(self, view):
        return [question.partner.status.about for question in view.questions]
"""
SETTINGS = {"model": "mine:M", "text_encoder": "mine:Words", "inputs": "D", "task": "status"}
SETTINGS |= {"epochs": 1, "early_stopping": False, "batch_size": 16, "learning_rate": 0.1}


class Project:
    def __init__(self, folder, monkeypatch):
        self.folder = folder
        monkeypatch.syspath_prepend(folder)
        monkeypatch.setattr(sys, "dont_write_bytecode", True)
        (folder / "mine.py").write_text(SOURCE)
        (folder / "mine_helpers.py").write_text("SIGN = 1\n")
        self.reload()

    def edit(self, old, new, file="mine.py"):
        source = (self.folder / file).read_text()
        assert old in source
        (self.folder / file).write_text(source.replace(old, new))
        self.reload()

    def reload(self):
        """As a new process would."""
        for name in ("mine", "mine_helpers"):
            sys.modules.pop(name, None)
        importlib.invalidate_caches()

    def config(self, **settings):
        return load_config("transformer", **SETTINGS | settings)

    def sweep(self, data, workdir, **settings):
        return sweep("transformer", data, workdir, **SETTINGS | {"together": 1} | settings)
