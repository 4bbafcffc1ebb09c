"""Lets a model from elsewhere, such as a language model, be scored on the same questions."""

import logging
import os
from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from operator import itemgetter
from pathlib import Path
from typing import Any

from etils import epath

from mindcraft_jax import storage
from mindcraft_jax.config.config import Config
from mindcraft_jax.data.prepared import PreparedData, answered_views
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.evaluation.answer_files import read_answers
from mindcraft_jax.evaluation.summary import default_split, make_evaluation, score_split
from mindcraft_jax.experiments.cross_validation import answered_games, assign_folds, baseline_folds
from mindcraft_jax.game.formats.logs import QUESTIONS
from mindcraft_jax.game.formats.writing import line_to_json
from mindcraft_jax.game.views import Question, View
from mindcraft_jax.game.vocabulary import KINDS
from mindcraft_jax.runs.folder import SWEEP_FILE, RunFolder
from mindcraft_jax.runs.lookup import back_up_scores, check_replaceable
from mindcraft_jax.runs.scores import CROSSVAL, FILE, Evaluation, Source
from mindcraft_jax.tasks.beliefs import TASKS
from mindcraft_jax.tasks.predictions import Case, Prediction, make_case
from mindcraft_jax.tasks.scores import Scores

FORMAT_VERSION = 1
_CAUSAL = Config()
_MAX_POPUPS = 50
"""An hour's. Listing all the earlier ones with each question would grow with the square of their number."""


_log = logging.getLogger(__name__)


def export_questions(data_dir: epath.PathLike, *, split: str | None = None) -> Iterator[dict[str, Any]]:
    """Yields each question with the chat so far and the observer's plan, under `causal`, without its answer.

    Args:
        data_dir: The dataset that `build` wrote.
        split: A split, or `crossval` for all games. The default is `test` if answered, else `validation`.
    """
    data = PreparedData(data_dir)
    current, fold_of = None, _folds_by_game(data)
    for key, view, question, case in questions(data, split or default_split(_CAUSAL, data)):
        if view is not current:
            current, popups = view, list(map(_popup, view.questions))
            chat = [line_to_json(line) for line in sorted(view.game.utterances, key=lambda line: line.second)]
        asked = bisect_right(popups, case.step, key=itemgetter("step"))
        yield {
            "format_version": FORMAT_VERSION,
            "id": key,
            **{
                name: getattr(case, name)
                for name in ("game", "view", "step", "task", "about", "material", "simulated")
            },
            "split": view.game.split,
            "fold": fold_of.get(case.game),
            "asked_of": question.partner.player,
            "question": _wording(question, case.task),
            "choices": TASKS[case.task].answers,
            "chat": [dict(line) for line in chat[: bisect_right(chat, case.step, key=itemgetter("second"))]],
            "plan": [asdict(node) for node in view.plan],
            "popups": list(map(dict, popups[max(asked - _MAX_POPUPS, 0) : asked])),
        }


def _folds_by_game(data: PreparedData) -> dict[str, int]:
    """Returns each game's default fold in `crossval` and `score`, or nothing if there are too few games."""
    with suppress(MindCraftError):
        folds = assign_folds(answered_games(_CAUSAL, data))
        return {game.name: number for number, games in folds.items() for game in games}
    return {}


def score_predictions(
    file: str | os.PathLike[str],
    data_dir: epath.PathLike,
    *,
    split: str | None = None,
    workdir: epath.PathLike | None = None,
) -> Scores:
    """Scores another program's answers to the questions of `export_questions`.

    Args:
        file: JSON Lines, JSON or CSV. It must answer every question of each task that it touches.
        data_dir: The dataset that the questions came from.
        split: A split, or `crossval` for all games. The default is `test` if answered, else `validation`.
        workdir: A folder in which to store the scores, for `compare` and `report`.

    Returns:
        The scores by task, as from `evaluate`.
    """
    data = PreparedData(data_dir)
    split = split or default_split(_CAUSAL, data)
    cases = {key: case for key, _, _, case in questions(data, split)}
    given = _read_predictions(Path(file), cases)
    tasks = {prediction.task for prediction in given.values()}
    if missing := [key for key, case in cases.items() if case.task in tasks and key not in given]:
        raise MindCraftError(f"{file}: {len(missing)} questions have no prediction, such as {missing[0]!r}.")
    source = Source(FILE, Path(file).name, {"path": str(Path(file).absolute())})
    predictions = [given[key] for key in cases if key in given]
    warnings = _merged_warnings(predictions)
    predictions = [replace(one, warnings=()) for one in predictions]
    return score_outside(predictions, data, split, source, workdir=workdir, warnings=warnings).scores


def _merged_warnings(predictions: Sequence[Prediction]) -> list[str]:
    """Merges the warnings that `predict` gave game by game, and counts the games of each."""
    games: dict[str, set[str]] = {}
    for one in predictions:
        for text in one.warnings:
            games.setdefault(text, set()).add(one.game)
    total = len({one.game for one in predictions})
    return [
        text.replace("this game", f"{len(some)} of the {total} games (such as {min(some)})")
        for text, some in games.items()
    ]


def score_outside(
    predictions: Sequence[Prediction],
    data: PreparedData,
    split: str,
    source: Source,
    *,
    workdir: epath.PathLike | None = None,
    warnings: Iterable[str] = (),
) -> Evaluation:
    """Scores answers to `questions`, and stores them in `workdir` for `compare` and `report`."""
    if split == CROSSVAL:
        folds = baseline_folds(_CAUSAL, assign_folds(answered_games(_CAUSAL, data)))
        evaluation = make_evaluation(data, split, [predictions], folds, source, warnings)
    else:
        evaluation = score_split(_CAUSAL, data, split, [predictions], source, warnings)
    if workdir is not None:
        check_destination(workdir, split, source, evaluation.scores)
        _back_up_if_different(place := RunFolder(workdir).evaluations / split, evaluation)
        evaluation.save(place)
    return evaluation


def _back_up_if_different(place: epath.Path, new: Evaluation) -> None:
    """Keeps the scores that `new` is about to replace, unless it has all their predictions."""
    with suppress(MindCraftError, FileNotFoundError):
        earlier = Evaluation.load(place)
        if [one for one in new.predictions[0] if one.task in earlier.scores] != earlier.predictions[0]:
            aside = back_up_scores(place)
            _log.warning(
                "The answers are not those scored here before. The earlier scores are now in %s.", aside
            )


def check_destination(workdir: epath.PathLike, split: str, source: Source, tasks: Collection[str]) -> None:
    """Refuses a folder in which outside scores would replace anything but their own model's."""
    folder = RunFolder(workdir)
    trained = folder.holds_a_run() or folder.runs_in("seed") or folder.runs_in("seed", "fold")
    if trained or storage.exists(folder.path / SWEEP_FILE):
        raise MindCraftError(
            f"{folder.path} holds a run, whose scores would be replaced. Use another --workdir."
        )
    check_replaceable(folder, split, source.kind, source.name, tasks)


def questions(data: PreparedData, split: str) -> Iterator[tuple[str, View, Question, Case]]:
    views = answered_views(_CAUSAL, data.dataset.games(None if split == CROSSVAL else split))
    if not views:
        raise MindCraftError(f"The {split} split of {data.path} has no questions.")
    for view in views:
        for number, question in enumerate(view.questions, 1):
            for task in KINDS:
                key = f"{view.game.name}/{view.observer}/{number}/{task}"
                yield key, view, question, make_case(view, question, task)


def _wording(question: Question, kind: str) -> str:
    belief = question.partner.belief(kind)
    return QUESTIONS[kind, belief.about].format(belief.material) + "?"


def _popup(question: Question) -> dict[str, Any]:
    return {"step": question.step} | {kind: _wording(question, kind) for kind in KINDS}


def _read_predictions(path: Path, cases: Mapping[str, Case]) -> dict[str, Prediction]:
    given: dict[str, Prediction] = {}
    # Lines of `predict --json` have no id, and are known by their place if it is unique.
    places = {key: (case.game, case.view, case.step, case.task) for key, case in cases.items()}
    counts = Counter(places.values())
    by_place = {_place_name(place): key for key, place in places.items() if counts[place] == 1}
    for answer in read_answers(path):
        where, entry = answer.where, answer.values
        place = _place_name(entry.get(name) for name in ("game", "view", "step", "task"))
        key = str(entry["id"]).strip() if "id" in entry else by_place.get(place, place)
        if key not in cases:
            raise MindCraftError(
                f"{where}: {key} is not a question of this split. Use the `id` that `export` gave."
            )
        if key in given:
            raise MindCraftError(f"{where}: {key} has been answered before.")
        case = cases[key]
        probabilities = answer.probabilities(case.task, TASKS[case.task].answers)
        bare = None if answer.has_probabilities else max(probabilities, key=probabilities.__getitem__)
        given[key] = Prediction(
            **vars(case),
            probabilities={} if bare else probabilities,
            bare_answer=bare,
            hindsight=answer.hindsight,
            warnings=answer.warnings,
        )
    if not given:
        raise MindCraftError(f"{path} has no predictions.")
    return given


def _place_name(place: Iterable[object]) -> str:
    """Makes a key that is the same whether a table tool wrote a number as 75, 75.0 or "75"."""
    return repr(tuple(str(part).removesuffix(".0") for part in place))
