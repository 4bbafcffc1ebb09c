"""Models' predictions as the viewer shows them."""

import logging
from base64 import b64encode
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from tqdm import tqdm

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.types import Game
from mindcraft_jax.reports.model.findings import Entry, Findings, choice_of, is_right, question_key
from mindcraft_jax.reports.pages.document import LeftOut, Part
from mindcraft_jax.reports.pages.sheets import Sheet, first_person, game_sheets
from mindcraft_jax.reports.pages.viewer import Json, TaskQuestions, make_viewer
from mindcraft_jax.runs.folder import RunFolder
from mindcraft_jax.tasks.choice import ChoiceTask
from mindcraft_jax.tasks.moves import MoveTask
from mindcraft_jax.tasks.predictions import Prediction
from mindcraft_jax.tasks.registry import find_task
from mindcraft_jax.tasks.task import Answer, Case

VIEWER = "Game viewer"
TRACED_GAMES = 100
_TRACES = "Beliefs through time"
_LIKELIEST, _MOST_BARS = 3, 8

_log = logging.getLogger(__name__)


class Guesser:
    """One model's predictions, from its first seed."""

    def __init__(self, entry: Entry) -> None:
        self.entry = entry
        self._traces: dict[tuple[str, int], Mapping[str, np.ndarray]] = {}
        # Two questions can share a second; their predictions are stored in the same order.
        self._waiting: dict[tuple, deque[Prediction]] = defaultdict(deque)
        for one in entry.predictions[0]:
            self._waiting[question_key(one)].append(one)

    def describe(self) -> Json:
        """Returns the model's protocol and inputs. The inputs of outside predictions are unknown."""
        config = self.entry.config
        given = config and {"chat": config.uses_dialogue, "video": config.uses_video, "plan": config.plan}
        return {"protocol": self.entry.protocol, "given": given}

    def trace(self, games: Sequence[Game], data_dir: str) -> None:
        config = self.entry.config
        if not (config and games and self.entry.runs) or config.protocol != "causal":
            return
        if not any(find_task(task).at == "popup" for task in config.task):
            return
        _log.info("Following the beliefs of %s through time. --traced-games 0 skips this.", self.entry.label)
        from mindcraft_jax.reports.model.traces import Tracer

        tracer = Tracer(self.entry.runs[0], data_dir)
        traced = (one for run, some in _scorers(self.entry, games) for one in tracer.trace(run, some))
        for view, traces in tqdm(traced, _TRACES, 2 * len(games), unit="view", leave=False, disable=None):
            percents = {task: np.floor(100 * trace + 0.5).astype(np.uint8) for task, trace in traces.items()}
            self._traces[view.game.name, view.observer] = percents

    def guess(self, case: Case, place: int) -> Json | None:
        if not (waiting := self._waiting.get(question_key(case))):
            return None
        prediction = waiting.popleft()
        # A file of bare answers is stored with all the probability on each.
        bare = self.entry.config is None and set(prediction.probabilities.values()) <= {0, 1}
        predicted, chances = prediction.predicted, {} if bare else prediction.probabilities
        guess = {
            "predicted": predicted,
            "choice": choice_of(prediction),
            "right": is_right(prediction),
            "confidence": _ten_thousandths(_confidence(prediction)) if chances else None,
            "bars": [
                (name, _ten_thousandths(chances.get(name, 0.0))) for name in _bars(prediction) if chances
            ],
        }
        if (trace := self._traces.get((case.game, case.view), {}).get(case.task)) is not None:
            answers = find_task(case.task).answers
            guess["traces"] = [
                (answer, b64encode(trace[:, place, answers.index(answer)].tobytes()).decode())
                for answer in dict.fromkeys((case.answer, predicted))
                if answer in answers
            ]
        return guess


def _confidence(prediction: Prediction) -> float | None:
    """Returns the probability of the answer's least likely part."""
    task, chances, names = find_task(prediction.task), prediction.probabilities, _names(prediction.predicted)
    if isinstance(task, MoveTask):
        return min(task.chances_of_parts(chances, names))
    return min((chances[name] for name in names if name in chances), default=None)


def _ten_thousandths(probability: float | None) -> int | None:
    """Truncates the probability, so that the page's percentage is rounded only once."""
    return None if probability is None else int(round(10_000 * probability, 6))


def _names(answer: Answer | None) -> Sequence[str]:
    return [answer] if isinstance(answer, str) else answer or ()


def _bars(prediction: Prediction) -> list[str]:
    """Lists the answers that get a bar: all of a few, or the likeliest, predicted and right ones of many."""
    task = find_task(prediction.task)
    answers = task.choices if isinstance(task, ChoiceTask) else task.possible(prediction.context)
    if len(answers) <= _LIKELIEST:
        return list(answers)
    ranked = sorted(answers, key=lambda answer: -prediction.probabilities.get(answer, 0.0))
    named = {*_names(prediction.answer), *_names(prediction.predicted)} & {*answers}
    count = min(max(len(named), _LIKELIEST), _MOST_BARS)
    return sorted(sorted(ranked, key=lambda answer: answer not in named)[:count], key=ranked.index)


def _scorers(entry: Entry, games: Sequence[Game]) -> Iterator[tuple[RunFolder, list[Game]]]:
    """Yields the first seed's runs, each with the games that it predicted."""
    seed = next(filter(RunFolder.finished, entry.runs), entry.runs[0]).record.config.seed
    runs = [run for run in entry.runs if run.record.config.seed == seed]
    for run in runs:
        data = run.record.dataset
        seen = {*data.training_games, *data.validation_games} if data and len(runs) > 1 else set()
        yield run, [game for game in games if game.name not in seen]


def viewer_parts(findings: Findings, traced_games: int) -> list[Part]:
    """Makes the viewer and the list of questions. They open on the models that get detailed figures."""
    if findings.why_no_games:
        return [LeftOut(VIEWER, findings.why_no_games)]
    games = findings.scored_games
    try:
        sheets = _sheets(games)
    except MindCraftError as error:  # a damaged shard should not cost the scores their page
        return [LeftOut(VIEWER, str(error))]
    # One list cannot hold the questions of two protocols, so it has those of the best model.
    rivals = {task: set(map(id, findings.contests(task)[0])) for task in findings.models}
    guessers = {
        id(one): Guesser(one) for one in findings.entries if any(id(one) in some for some in rivals.values())
    }
    chosen = {id(entry): entry.label for entries in findings.close_up.values() for entry in entries}
    left_out = []
    for key in filter(chosen.__contains__, guessers):
        try:
            guessers[key].trace(games[:traced_games], findings.data_dir)
        except MindCraftError as error:
            left_out.append(LeftOut(_TRACES, str(error)))
        except Exception as error:  # a model that is half edited may fail in any way
            left_out.append(LeftOut(_TRACES, f"Today's code fails to run {chosen[key]}: {error!r}"))
    tasks = {
        task: _task_questions([guesser for key, guesser in guessers.items() if key in keys], findings)
        for task, keys in rivals.items()
    }
    entries = [guesser.entry for guesser in guessers.values()]
    models = {
        entry.label: _named(entry, findings) | {"chosen": entry.label in chosen.values()} for entry in entries
    }
    notes = list(_notes(entries, len(games), traced_games))
    if findings.is_sweep and len(models) > 1:
        notes.append("Only each task's best setting is ticked at first, and has beliefs through time.")
    if absent := dict.fromkeys(
        one.label for one in findings.entries if one.scores and one.label not in models
    ):
        notes.append(f"Left out, since they answered other questions: {'; '.join(absent)}.")
    viewer = make_viewer("questions", games, tasks, sheets, list(models.values()), notes)
    return [viewer, *dict.fromkeys(left_out)]


def _named(entry: Entry, findings: Findings) -> Json:
    """Returns a model's name, with its colour and its dashes as CSS."""
    look = findings.looks[entry.label]
    dashes = " ".join(f"{2 * length:g}" for length in look["dashes"]) or "none"
    return {"name": entry.label, "colour": look["color"], "dashes": dashes}


def _task_questions(guessers: Sequence[Guesser], findings: Findings) -> TaskQuestions:
    def guesses(case: Case, place: int) -> list[Json] | None:
        made = [guess for guesser in guessers if (guess := guesser.guess(case, place))]
        return made if len(made) == len(guessers) else None

    models = [_named(guesser.entry, findings) | guesser.describe() for guesser in guessers]
    return TaskQuestions(guessers[0].entry.protocol, models, guesses)


def _sheets(games: Sequence[Game]) -> dict[tuple[str, int], Sheet]:
    seconds = sum(video.steps for game in games for video in first_person(game).values())
    progress = tqdm(games, "Frames", unit="game", leave=False, disable=None)
    return {key: sheet for game in progress for key, sheet in game_sheets(game, seconds).items()}


def _notes(entries: Sequence[Entry], games: int, traced_games: int) -> Iterator[str]:
    yield "Bars are the model's probabilities. ▸ marks its prediction, and the green bar is the answer given."
    if any(len(entry.predictions) > 1 for entry in entries):
        yield "They are the first seed's."
    if {"own_missing", "partner_missing"} & {task for entry in entries for task in entry.scores}:
        yield (
            "On a player's plan, coloured arrows are the recipes predicted for its gaps, and a tag marks "
            "each that the partner is thought to lack: green if right, and red if wrong."
        )
    if any(entry.protocol == "paper" for entry in entries):
        yield "Beliefs through time need the causal protocol."
    elif games > traced_games and any(entry.runs for entry in entries):
        yield f"Beliefs through time are for the first {traced_games:,} of the games: see --traced-games."
