"""After any sequence of commands and changes, a score that is shown equals a fresh computation."""

import random
import shutil
from collections import Counter
from statistics import fmean

import pytest

from mindcraft_jax import MindCraftError, compare, evaluate, train
from mindcraft_jax.reports.model.findings import gather
from mindcraft_jax.runs.folder import RunFolder
from tests.evaluation.project import Project
from tests.small import build_small

EDITS = {"model": ("SIGN * head", "-SIGN * head"), "encoder": ("len(text) / 10", "len(text) / 5")}


class World:
    """A sweep that fine-tunes a parent. Its methods are what may happen to it."""

    def __init__(self, folder, monkeypatch, rng):
        self.folder, self.rng, self.project = folder, rng, Project(folder, monkeypatch)
        self.changed = dict.fromkeys([*EDITS, "games"], False)
        self.data, self.root, self.parent = build_small(folder), folder / "sweep", folder / "parent"
        self.fresh_losses, self.parents, self.moves, self.outcomes = {}, {}, 0, Counter()
        self.extend_parent()

    # Changes

    def change(self, what=None):
        what = what or self.rng.choice(list(self.changed))
        self.changed[what] = not self.changed[what]
        if what == "games":
            build_small(self.folder, first_seed=50 * self.changed[what])
        else:
            self.project.edit(*EDITS[what][:: 1 if self.changed[what] else -1])

    def undo(self):
        for what in [what for what, changed in self.changed.items() if changed]:
            self.change(what)

    def comment(self):
        self.project.edit("import numpy", "# a thought\nimport numpy")

    def move(self):
        self.moves += 1
        what = self.rng.choice(["root", "parent"])
        if (old := getattr(self, what)).exists():
            setattr(self, what, old.rename(self.folder / f"moved{self.moves}"))

    def extend_parent(self):
        train(self.project.config(epochs=len(self.parents) + 1), self.data, self.parent)
        stamp = RunFolder(self.parent).stamp("best")
        self.parents[stamp] = shutil.copytree(self.parent, self.folder / f"parent-{len(self.parents)}")

    def restore_parent(self):
        """Names a copy of the parent that the sweep began with."""
        for run in self.runs()[:1]:
            self.moves += 1
            old = self.parents[run.record.pins["init_from"].identity]
            self.parent = shutil.copytree(old, self.folder / f"moved{self.moves}")

    def extend_one_seed(self):
        train(self.project.config(epochs=3, init_from=self.parent), self.data, self.home / "seed0")

    def copy_seed(self):
        if (self.home / "seed0").exists():
            shutil.copytree(self.home / "seed0", copy := self.home / "seed7")
            try:
                self.evaluate_setting()
            finally:
                shutil.rmtree(copy)

    def delete(self):
        places = [
            "seed1",
            "seed0/checkpoints/latest",
            "seed0/evaluation",
            "evaluation",
            self.data / "text_cache",
        ]
        shutil.rmtree(self.home / self.rng.choice(places), ignore_errors=True)

    # Commands

    def sweep(self):
        held = max([1, *(run.record.config.epochs for run in self.runs())])
        seeds, epochs = self.rng.choice([1, 2, 2]), self.rng.choice([1, held, held, max(held, 2)])
        results = self.project.sweep(self.data, self.root, init_from=self.parent, seeds=seeds, epochs=epochs)
        parent = RunFolder(self.parent).stamp("best")
        self.check(results.settings[0].scores["test"], [(seed, epochs, parent) for seed in range(seeds)])

    def evaluate_run(self):
        self.check(evaluate(self.home / "seed0"), self.as_recorded(1))

    def evaluate_setting(self):
        scores = evaluate(self.home)
        self.check(scores, self.as_recorded(len(scores["status"]["by_seed"])))

    def compare(self):
        losses = compare(self.home / "seed0", self.home)["status"]["log_loss"]
        self.check({"status": {"log_loss": losses["first"]}}, self.as_recorded(1))
        self.report()

    def report(self):
        for scores in filter(None, (entry.scores for entry in gather(self.root, None, None).entries)):
            self.check(scores, self.as_recorded(len(scores["status"]["by_seed"])))

    # What is right

    @property
    def home(self):
        return self.root / "default"

    def runs(self):
        return list(RunFolder(self.home).runs_in("seed").values())

    def as_recorded(self, seeds):
        """A run's predictions depend on the parent that it began with, whatever became of that."""
        record = self.runs()[0].record
        return [(seed, record.config.epochs, record.pins["init_from"].identity) for seed in range(seeds)]

    def check(self, scores, runs):
        assert scores["status"]["log_loss"] == pytest.approx(
            fmean(self.fresh(*run) for run in runs), abs=1e-6
        )
        self.outcomes["shown"] += 1

    def fresh(self, seed, epochs, parent):
        """The test loss of a run that is trained now, in a new folder and with no cached vectors."""
        if (key := (seed, epochs, parent, *self.changed.values())) not in self.fresh_losses:
            (clean := self.folder / f"fresh{len(self.fresh_losses)}").mkdir()
            data = shutil.copytree(self.data, clean / "data", ignore=shutil.ignore_patterns("text_cache"))
            train(
                self.project.config(seed=seed, epochs=epochs, init_from=self.parents[parent]),
                data,
                clean / "run",
            )
            self.fresh_losses[key] = evaluate(clean / "run")["status"]["log_loss"]
        return self.fresh_losses[key]


CHANGES = ["change"] * 4 + ["undo"] * 4 + ["comment", "move", "delete", "copy_seed"]
CHANGES += ["extend_parent", "restore_parent", "extend_one_seed"]
COMMANDS = ["sweep", "sweep", "evaluate_run", "evaluate_setting", "compare", "report"]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_every_score_that_is_shown_is_fresh(seed, tmp_path, monkeypatch):
    world = World(tmp_path, monkeypatch, rng := random.Random(seed))
    world.sweep()
    for _ in range(16):
        for action in (rng.choice(CHANGES), *rng.sample(COMMANDS, 2)):
            print(action)  # pytest shows the sequence if it fails
            try:
                getattr(world, action)()
            except MindCraftError as error:
                print(f"    {error}")
                world.outcomes["refused"] += 1
    assert world.outcomes["shown"] >= 5 and world.outcomes["refused"] >= 3, world.outcomes
