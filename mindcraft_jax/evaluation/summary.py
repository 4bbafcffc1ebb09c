"""Turns predictions into an evaluation: scores beside baselines, the seeds' ensemble, and warnings."""

from collections.abc import Iterable, Sequence

from mindcraft_jax.config.config import Config
from mindcraft_jax.data.prepared import PreparedData, answered_views
from mindcraft_jax.evaluation.ensembles import Seeds, ensemble_scores
from mindcraft_jax.runs.scores import Evaluation, Source
from mindcraft_jax.tasks.predictions import answered_cases
from mindcraft_jax.tasks.scores import score
from mindcraft_jax.tasks.task import Fold


def make_evaluation(
    data: PreparedData,
    split: str,
    seeds: Seeds,
    folds: Sequence[Fold],
    source: Source | None,
    warnings: Iterable[str] = (),
) -> Evaluation:
    scores = score(seeds, folds, outside_minecraft=data.dataset.outside_minecraft)
    warnings = list(dict.fromkeys([*data.dataset.warnings, *warnings]))
    for name, ensemble in ensemble_scores(seeds).items():
        scores[name]["ensemble"] = ensemble
    for task in scores.values():
        task["warnings"] = [*warnings, *task.get("warnings", ())]
    return Evaluation(split, str(data.path), data.dataset.fingerprint, scores, seeds, source, warnings)


def score_split(
    config: Config,
    data: PreparedData,
    split: str,
    seeds: Seeds,
    source: Source | None = None,
    warnings: Iterable[str] = (),
) -> Evaluation:
    """Scores predictions on a split, beside baselines that learn from the training split."""
    training = answered_cases(answered_views(config, data.dataset.games("train")), config.task)
    return make_evaluation(data, split, seeds, [(training, seeds[0])], source, warnings)
