"""Checks that runs may be scored together, and gives their ensemble: the mean of their probabilities."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from mindcraft_jax.config.config import FIELDS
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.runs.folder import RunFolder, RunRecord, differences
from mindcraft_jax.runs.pins import LOCATIONS
from mindcraft_jax.runs.scores import Evaluation
from mindcraft_jax.tasks.predictions import Prediction
from mindcraft_jax.tasks.scores import Scores, score

Seeds = Sequence[Sequence[Prediction]]
"""Each seed's predictions, for the same questions in the same order."""

_OTHER_PINS = {
    "init_from": "they began from different weights",
    "beliefs": "their belief run had other weights",
}
_NOT_REPEATED_FOR_ENSEMBLE = (
    *("baselines", "by_seed", "seed_interval", "by_wording", "count", "games", "answers"),
    *("simulated", "hindsight", "warnings"),
)


def ensemble_of(seeds: Seeds) -> list[Prediction]:
    def mean(members: Sequence[Prediction]) -> Prediction:
        answers = members[0].probabilities
        chances = {answer: fmean(one.probabilities[answer] for one in members) for answer in answers}
        return replace(members[0], probabilities=chances)

    return [mean(members) for members in zip(*seeds, strict=True)]


def ensemble_scores(seeds: Seeds) -> Scores:
    """Returns the ensemble's scores by task, or nothing for a single seed."""
    scores = score([ensemble_of(seeds)], []) if len(seeds) > 1 else {}
    return {
        name: {key: value for key, value in task.items() if key not in _NOT_REPEATED_FOR_ENSEMBLE}
        for name, task in scores.items()
    }


def check_poolable(runs: Sequence[tuple[RunFolder, RunRecord]], *, same_settings: bool) -> list[str]:
    """Refuses runs that ask other questions, and seeds of one setting that were not trained alike.

    Returns:
        A warning for each run that is not a seed of the first one's setting.
    """
    (first, ours), *others = runs
    warnings = []
    if len({run.path for run, _ in runs}) < len(runs):
        raise MindCraftError("A run is named twice, and would count twice.")
    for run, theirs in others:
        same = {key: pin.matches(theirs.pins[key]) for key, pin in ours.pins.items() if key in theirs.pins}
        if ours.config.outside_parts and ours.code.version and not ours.code.differs_from(theirs.code):
            same |= dict.fromkeys(("model", "saturation", "training"), True)  # such a part may read the seed
        moved = {key for key in LOCATIONS if same.get(key)}
        other_settings = differences(ours.config, theirs.config, but={"seed", *moved})
        # An ensemble needs only the same questions.
        other_questions = differences(ours.config, theirs.config, but=FIELDS.keys() - {"task", "protocol"})
        changes = other_settings if same_settings else other_questions
        if not other_settings and (changed := [key for key in same if not same[key]]):
            changes = _OTHER_PINS.get(changed[0], f"they have other code, {ours.code} and {theirs.code}")
            changes += ". To set them side by side, use `compare`"
        if changes:
            raise MindCraftError(f"{first.path} and {run.path} cannot be scored together: {changes}.")
        if other_settings:
            warnings.append(
                f"These scores pool different models: from {first.path} to {run.path}, {other_settings}. "
                "To set them side by side, use `compare`."
            )
    return warnings


def as_different_models(pooled: Evaluation, warnings: Sequence[str]) -> Evaluation:
    """Adds those warnings, and removes the interval over seeds, since the runs are not seeds of one model."""
    scores = {name: {**task, "seed_interval": None} for name, task in pooled.scores.items()}
    return replace(pooled, scores=scores).with_warnings(warnings)


def check_distinct(runs: Sequence[RunFolder], each: Sequence[Evaluation]) -> None:
    """Refuses copies of a run. They would count as seeds that agree, and give an interval of no width."""
    seen: dict[str, RunFolder] = {}
    for run, evaluation in zip(runs, each, strict=True):
        outputs = repr([run.record.config.seed, *(one.probabilities for one in evaluation.predictions[0])])
        if (original := seen.setdefault(outputs, run)) is not run:
            raise MindCraftError(
                f"{run.path} is a copy of {original.path}, with the same seed and predictions, "
                "and would count twice."
            )
