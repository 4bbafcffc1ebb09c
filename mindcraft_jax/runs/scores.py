"""Scores and predictions as they are stored beside a run, with where they came from. Imports no JAX."""

import hashlib
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from etils import epath

from mindcraft_jax import storage
from mindcraft_jax.config.config import Config
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.own_files import read_record, refuse_foreign
from mindcraft_jax.runs.code import UNRECORDED, Code
from mindcraft_jax.runs.folder import SCORES_FILE, RunFolder, differences
from mindcraft_jax.runs.migration import upgrade_scores
from mindcraft_jax.runs.pins import LOCATIONS
from mindcraft_jax.tasks.predictions import Prediction
from mindcraft_jax.tasks.scores import Scores

FORMAT_VERSION = 2
CROSSVAL = "crossval"
SCORED_SPLITS = ("test", "validation")
"""Those on which a finished run is scored, if they have answers."""
PREDICTIONS_FILE = "predictions.jsonl"
RUNS, FILE = "runs", "file"
_FACTS = ("split", "data_dir", "fingerprint", "scores")


@dataclass(frozen=True)
class ScoredWeights:
    checkpoint: str
    """`best` or `last`."""
    stamp: str
    finished: bool
    """Whether their run had ended."""
    accepted: int = 0
    """How often their run had accepted changes to its code."""


@dataclass(frozen=True)
class Source:
    """What made some predictions."""

    kind: str
    """`runs` for trained weights, `file` for what `score` read, or another command's name."""
    name: str
    """The model's name in tables."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    weights: Mapping[str, ScoredWeights] = field(default_factory=dict)
    """By run folder, relative to the one that holds the scores."""
    code: Code = UNRECORDED
    """The code that computed the predictions from those weights."""

    @classmethod
    def of_runs(
        cls, config: Config, weights: Mapping[str, ScoredWeights], code: Code = UNRECORDED
    ) -> "Source":
        """Describes runs that differ only in their seeds and folds."""
        name = f"{config.model_name}, {config.inputs}"
        name += f", {config.moves} moves" * (config.moves != "none")
        name += f", beliefs={epath.Path(config.beliefs).name}" * (config.beliefs != "none")
        return cls(RUNS, name, asdict(config), weights, code)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Source":
        weights = {run: ScoredWeights(**one) for run, one in stored["weights"].items()}
        return cls(**{**stored, "weights": weights, "code": Code(**stored["code"])})

    def what_changed(self, folder: RunFolder) -> str | None:
        """Says why the runs in `folder` are no longer those that were scored, if they are still there."""
        for name, scored in self.weights.items():
            run = RunFolder(folder.path / name)
            if not run.holds_a_run():
                continue
            if self.settings and (
                changes := differences(
                    Config.from_stored(dict(self.settings)), run.record.config, but=["seed", *LOCATIONS]
                )
            ):
                return f"in {run.path}, {changes}"
            if run.stamp(scored.checkpoint) not in (None, scored.stamp):
                return f"{run.path} has other weights now"
            if (run.finished() is not None) != scored.finished:
                return f"{run.path} has trained on since"
            if len(run.record.accepted) != scored.accepted:
                return f"{run.path} has gone on with edited code since"
        return None


@dataclass(frozen=True)
class Evaluation:
    split: str
    """A split's name, or `crossval` for the pooled folds."""
    data_dir: str
    fingerprint: str
    scores: Scores
    predictions: Sequence[Sequence[Prediction]]
    """A list of predictions for each seed."""
    source: Source | None = None
    """What made the predictions. An older `scores.json` does not say."""
    general_warnings: Sequence[str] = ()
    """Warnings about the weights and the games, which apply to every task."""

    @property
    def warnings(self) -> list[str]:
        return list(dict.fromkeys(text for task in self.scores.values() for text in task.get("warnings", ())))

    @property
    def code(self) -> Code:
        return self.source.code if self.source else UNRECORDED

    def with_warnings(self, warnings: Sequence[str]) -> "Evaluation":
        """Returns a copy with more warnings that apply to every task."""
        scores = {
            name: task | {"warnings": [*task.get("warnings", ()), *warnings]}
            for name, task in self.scores.items()
        }
        return replace(self, scores=scores, general_warnings=[*self.general_warnings, *warnings])

    def save(self, folder: epath.Path) -> None:
        refuse_foreign_scores(folder)
        # Each line has the warnings too, for `score` and for whoever reads only that file.
        warned = {"warnings": list(self.general_warnings)} if self.general_warnings else {}
        lines = [
            one.to_json() | {"repeat": at} | warned
            for at, seed in enumerate(self.predictions)
            for one in seed
        ]
        storage.write_json_lines(folder / PREDICTIONS_FILE, lines)
        facts = {key: getattr(self, key) for key in _FACTS}
        origin = {
            "source": self.source and asdict(self.source),
            "warnings": self.general_warnings,
            "predictions_sha256": _digest(lines),
        }
        storage.write_json(folder / SCORES_FILE, {"format_version": FORMAT_VERSION, **facts, **origin})

    @classmethod
    def load(cls, folder: epath.Path) -> "Evaluation":
        """Reads stored scores, and refuses them if their predictions are not whole."""
        stored = storage.read_versioned(folder / SCORES_FILE, FORMAT_VERSION)
        seeds: dict[int, list[Prediction]] = {}
        try:
            stored = upgrade_scores(stored)
            lines = list(map(json.loads, storage.read_bytes(folder / PREDICTIONS_FILE).strip().splitlines()))
            _check_whole(lines, stored)
            for entry in lines:
                seeds.setdefault(entry["repeat"], []).append(Prediction.from_json(entry))
            split, data_dir, fingerprint, scores = (stored[key] for key in _FACTS)
            source = Source.from_json(stored["source"]) if stored["source"] else None
            return cls(split, data_dir, fingerprint, scores, list(seeds.values()), source, stored["warnings"])
        except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise MindCraftError(
                f"The evaluation in {folder} is damaged ({error}). Run the command that made it again."
            ) from error


def refuse_foreign_scores(folder: epath.Path) -> None:
    refuse_foreign(folder / SCORES_FILE, ("format_version", *_FACTS))
    refuse_foreign(folder / PREDICTIONS_FILE, ("game", "view", "step", "task", "probabilities", "repeat"))


def stored_facts(folder: epath.Path) -> dict[str, Any]:
    """Returns the content of the `scores.json` in `folder`, or nothing if it is absent or cut short."""
    refuse_foreign_scores(folder)
    return read_record(folder / SCORES_FILE, ("format_version", *_FACTS), FORMAT_VERSION)


def _check_whole(lines: Sequence[Mapping[str, Any]], stored: Mapping[str, Any]) -> None:
    if "predictions_sha256" in stored:
        whole = _digest(lines) == stored["predictions_sha256"]
    else:  # the first release stored only counts
        counts = Counter((line["task"], line["repeat"]) for line in lines if line["answer"] is not None)
        whole = counts == {
            (name, seed): task["count"]
            for name, task in stored["scores"].items()
            for seed in range(len(task["by_seed"]))
        }
    if not whole:
        raise ValueError(f"{PREDICTIONS_FILE} is cut short, or is not the one that was scored")


def _digest(lines: Sequence[Mapping[str, Any]]) -> str:
    """Hashes the values, so that other line endings change nothing."""
    return hashlib.sha256(json.dumps(lines).encode()).hexdigest()
