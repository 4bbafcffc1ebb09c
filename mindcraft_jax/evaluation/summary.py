"""Turns predictions into an evaluation: scores beside baselines, the seeds' ensemble, and warnings."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from etils import epath

from mindcraft_jax import storage
from mindcraft_jax.config.config import Config
from mindcraft_jax.data.prepared import PreparedData, answered_views
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.evaluation.ensembles import Seeds, ensemble_scores
from mindcraft_jax.runs.code import Code
from mindcraft_jax.runs.folder import RunFolder
from mindcraft_jax.runs.scores import Evaluation, Source
from mindcraft_jax.tasks.predictions import answered_cases
from mindcraft_jax.tasks.scores import score
from mindcraft_jax.tasks.task import Case, Fold

NO_TEST_ANSWERS = "The dataset has no test answers, so this is the validation split."

_log = logging.getLogger(__name__)


def open_data(folder: RunFolder, data_dir: epath.PathLike | None) -> PreparedData:
    """Opens the dataset on which to score a run: the one that is named, or else its own."""
    trained_on = folder.record.dataset
    if data_dir is not None:
        return PreparedData(data_dir)
    if trained_on is None:
        raise MindCraftError(f"{folder.path} holds imported weights, so name a dataset with --data-dir.")
    if not storage.exists(epath.Path(trained_on.path)):
        raise MindCraftError(f"The run's dataset is no longer in {trained_on.path}. Name it with --data-dir.")
    data = PreparedData(trained_on.path)
    if data.dataset.fingerprint != trained_on.fingerprint:
        raise MindCraftError(
            f"The dataset in {data.path} has changed since the run in {folder.path} was trained on it. With "
            f"--data-dir, name a copy of the old one, or {data.path} to score the run on the new games."
        )
    return data


def default_split(config: Config, data: PreparedData) -> str:
    if answered_views(config, data.dataset.games("test")):
        return "test"
    _log.warning(NO_TEST_ANSWERS)
    return "validation"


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


def pool_seeds(config: Config, data: PreparedData, runs: Mapping[str, Evaluation]) -> Evaluation:
    """Makes one evaluation from those of single runs, by folder. One version of the code made them all."""
    first, *_ = each = list(runs.values())
    weights = {name: one.source.weights["."] for name, one in runs.items() if one.source}
    warnings = [text for one in each for text in one.general_warnings]
    seeds, source = [one.predictions[0] for one in each], Source.of_runs(config, weights, first.code)
    return score_split(config, data, first.split, seeds, source, warnings)


def scores_alike_today(config: Config, data: PreparedData, stored: Evaluation) -> bool:
    """Says whether today's tasks have the same right answers, metric and baselines as stored scores."""
    if not stored.code.differs_from(Code.running(config)):
        return True
    cases = answered_cases(answered_views(config, data.dataset.games(stored.split)), config.task)
    if _right_answers(cases) != _right_answers(stored.predictions[0]):
        return False
    today = score_split(config, data, stored.split, stored.predictions).scores
    return all(
        today[task][key] == stored.scores[task][key] for task in today for key in ("by_seed", "baselines")
    )


def _right_answers(cases: Iterable[Case]) -> Counter:
    return Counter(
        (one.game, one.view, one.step, one.task, one.answer) for one in cases if one.answer is not None
    )


def store(evaluation: Evaluation, destination: epath.Path) -> None:
    """Stores new scores. A folder that cannot be written does not keep them from being shown."""
    try:
        evaluation.save(destination)
        _log.info("Scores and predictions on the %s split are in %s", evaluation.split, destination)
    except OSError as error:
        _log.warning("The predictions were not stored: %s", error)
