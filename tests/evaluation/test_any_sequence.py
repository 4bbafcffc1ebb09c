"""After any sequence of commands and changes, each score shown is what the code that it names gave."""

import json
import random
import re
import shutil
from collections import Counter
from contextlib import contextmanager
from statistics import fmean

import pytest

from mindcraft_jax import Dataset, MindCraftError, compare, evaluate, train
from mindcraft_jax.reports.model.findings import gather
from mindcraft_jax.runs.code import Code
from mindcraft_jax.runs.folder import RunFolder
from tests.evaluation.project import Project
from tests.small import build_small

EDITS = {
    "model": ("SIGN * head", "-SIGN * head"),
    "encoder": ("len(text) / 10", "len(text) / 5"),
    "training": ("else 1.00", "else 0.25"),
}


class World:
    """A sweep that fine-tunes a parent. Its methods are what may happen to it."""

    def __init__(self, folder, monkeypatch, rng):
        self.folder, self.rng, self.project = folder, rng, Project(folder, monkeypatch)
        self.changed = dict.fromkeys([*EDITS, "games"], False)
        self.data, self.root, self.parent = build_small(folder), folder / "sweep", folder / "parent"
        self.known_losses, self.parents, self.moves, self.outcomes = {}, {}, 0, Counter()
        self.versions, self.datasets = {}, {}
        self.remember()
        self.extend_parent()

    # Changes

    def change(self, what=None):
        what = what or self.rng.choice(list(self.changed))
        self.changed[what] = not self.changed[what]
        if what == "games":
            build_small(self.folder, first_seed=50 * self.changed[what])
        else:
            self.project.edit(*EDITS[what][:: 1 if self.changed[what] else -1])
        self.remember()

    def remember(self):
        """Notes which edits this version of the code has, and keeps a copy of the dataset."""
        self.today = Code.running(self.project.config()).version
        edits = {what: self.changed[what] for what in EDITS}
        assert self.versions.setdefault(self.today, edits) == edits
        if (fingerprint := Dataset(self.data).fingerprint) not in self.datasets:
            self.datasets[fingerprint] = shutil.copytree(self.data, self.folder / fingerprint)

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

    def sweep(self, **flags):
        held = max([1, *(run.record.config.epochs for run in self.runs())])
        seeds, epochs = self.rng.choice([1, 2, 2]), self.rng.choice([1, held, held, max(held, 2)])
        settings = {"init_from": self.parent, "seeds": seeds, "epochs": epochs}
        results = self.project.sweep(self.data, self.root, **settings, **flags)
        stored = evaluate(self.home / "seed0")["status"]  # the table of a sweep does not name its code
        scores = results.settings[0].scores["test"]["status"]
        versions = {self.named_version(evaluate(run.path)["status"]) for run in self.runs()[:seeds]}
        self.check(scores, seeds, self.named_version(stored) if len(versions) == 1 else self.today)

    def overwrite(self):
        self.sweep(overwrite=True)
        assert {run.record.code.version for run in self.runs()} == {self.today}

    def accept(self):
        self.sweep(accept_changes=True)

    def evaluate_run(self):
        self.check(evaluate(self.home / "seed0")["status"], 1)

    def evaluate_setting(self):
        scores = evaluate(self.home)["status"]
        self.check(scores, len(scores["by_seed"]))

    def compare(self):
        row = compare(self.home / "seed0", self.home)["status"]
        warnings = [text for text in row["warnings"] if text.startswith(str(self.home / "seed0"))]
        self.check({"log_loss": row["log_loss"]["first"], "warnings": warnings}, 1, row["code"]["first"])

    def report(self):
        for scores in filter(None, (entry.scores for entry in gather(self.root, None, None).entries)):
            self.check(scores["status"], len(scores["status"]["by_seed"]))

    # What is right

    @property
    def home(self):
        return self.root / "default"

    def runs(self):
        return list(RunFolder(self.home).runs_in("seed").values())

    def named_version(self, scores):
        """A score names its code unless that is today's."""
        named = re.search(r"computed by code version (\w+)", " ".join(scores["warnings"]))
        return named[1] if named else self.today

    def check(self, scores, seeds, version=None):
        runs, version = self.runs()[:seeds], version or self.named_version(scores)
        losses = [self.loss(run, version) for run in runs]
        assert scores["log_loss"] == pytest.approx(fmean(losses), abs=1e-6)
        if any(run.record.accepted for run in runs):
            assert "--accept-changes" in " ".join(scores["warnings"])
        else:
            (trained_by,) = {run.record.code.version for run in runs}
            assert losses == pytest.approx(
                [self.loss(run, trained_by, afresh=True) for run in runs], abs=1e-6
            )
        self.outcomes["shown" if version == self.today else "shown of other code"] += 1

    def loss(self, run, version, afresh=False):
        """The test loss that this code gives, in a new folder and with no cached vectors.

        It is that of the run's own weights or, `afresh`, of a run that is trained now with its settings.
        """
        config, fingerprint = run.record.config, run.record.dataset.fingerprint
        parent = run.record.pins["init_from"].identity
        key = (version, fingerprint, (config.seed, config.epochs, parent) if afresh else run.stamp("best"))
        if key not in self.known_losses:
            (clean := self.folder / f"fresh{len(self.known_losses)}").mkdir()
            ignored = shutil.ignore_patterns("text_cache", "evaluation")
            data = shutil.copytree(self.datasets[fingerprint], clean / "data", ignore=ignored)
            with self.at(version):
                if afresh:
                    settings = {"seed": config.seed, "epochs": config.epochs}
                    train(
                        self.project.config(**settings, init_from=self.parents[parent]), data, clean / "run"
                    )
                else:
                    record = shutil.copytree(run.path, clean / "run", ignore=ignored) / "run.json"
                    record.write_text(json.dumps(json.loads(record.read_text()) | {"pins": {}}))
                self.known_losses[key] = evaluate(clean / "run", data_dir=data)["status"]["log_loss"]
        return self.known_losses[key]

    @contextmanager
    def at(self, version):
        differing = [
            what for what, changed in self.versions[version].items() if self.changed[what] != changed
        ]
        for what in differing:
            self.change(what)
        yield
        for what in differing:
            self.change(what)


CHANGES = ["change"] * 5 + ["undo"] * 3 + ["comment", "move", "delete", "copy_seed"]
CHANGES += ["extend_parent", "restore_parent", "extend_one_seed"]
COMMANDS = [
    "sweep",
    "sweep",
    "overwrite",
    "accept",
    *["evaluate_run", "evaluate_setting", "compare", "report"] * 2,
]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_every_score_is_what_its_code_computed_and_no_pool_mixes_versions(seed, tmp_path, monkeypatch):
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
    assert min(world.outcomes[what] for what in ("shown", "shown of other code", "refused")) >= 2, (
        world.outcomes
    )
