"""What the game viewer and its list of questions are given. The scripts in `assets/` draw it."""

import io
from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from PIL import Image

from mindcraft_jax.game.formats.fields import printable
from mindcraft_jax.game.formats.logs import QUESTIONS
from mindcraft_jax.game.formats.origin import describe_origin
from mindcraft_jax.game.textures import texture
from mindcraft_jax.game.types import FRAME_SIZE, PLAYERS, Game, Report
from mindcraft_jax.game.views import Question, View, make_view
from mindcraft_jax.game.vocabulary import KINDS, MATERIALS, WORDINGS
from mindcraft_jax.reports.pages.document import Viewer
from mindcraft_jax.reports.pages.plan_layout import lay_out
from mindcraft_jax.reports.pages.question_table import question_table
from mindcraft_jax.reports.pages.sheets import COLUMNS, Sheets
from mindcraft_jax.tasks.beliefs import TASKS
from mindcraft_jax.tasks.registry import find_task
from mindcraft_jax.tasks.tables import task_title
from mindcraft_jax.tasks.task import Case

Json = dict[str, Any]


def _no_guesses(case: Case, place: int) -> list[Json] | None:
    return None if case.answer is None else []


@dataclass(frozen=True)
class TaskQuestions:
    """How one task's questions are put, and to which models. The default is the players' answers alone."""

    protocol: str = "causal"
    models: Sequence[Json] = ()
    guesses: Callable[[Case, int], list[Json] | None] = _no_guesses
    """Each model's guess at a case, which is at that place of its view. None leaves the case out."""


def make_viewer(
    name: str,
    games: Sequence[Game],
    tasks: Mapping[str, TaskQuestions],
    sheets: Sheets,
    models: Sequence[Json] = (),
    notes: Sequence[str] = (),
) -> Viewer:
    """Makes the viewer and its list of questions, whose file is called `name`.

    Each of `models` has a `name`, a `colour`, and whether it is `chosen` when the page opens.
    """
    ids = {key: f"sheet-{at}" for at, key in enumerate(sheets)}

    def video(key: tuple[str, int]) -> Json | None:
        sheet = sheets.get(key)
        return sheet and {"id": ids[key], "steps": sheet.steps, "seconds": sheet.seconds}

    data = {
        "models": models,
        "games": [
            game_data(game, tasks) | {"videos": [video((game.name, player)) for player in PLAYERS]}
            for game in games
        ],
        "tasks": {
            task: {"title": task_title(task), "at": find_task(task).at, "models": asked.models}
            for task, asked in tasks.items()
        },
        "kinds": [
            {"title": task_title(kind), **{about: QUESTIONS[kind, about] for about in WORDINGS}}
            for kind in KINDS
        ],
        "swatches": {material: _swatch(material) for material in MATERIALS},
        "sheet": {"columns": COLUMNS, "frame": FRAME_SIZE},
    }
    if (stride := max((sheet.stride for sheet in sheets.values()), default=1)) > 1:
        notes = [
            *notes,
            f"To keep this file small, frames are up to {stride} s apart; each answer has its own.",
        ]
    jpegs = {ids[key]: sheet.jpeg for key, sheet in sheets.items()}
    return Viewer(" ".join(notes), data, jpegs, question_table(name, data))


def game_data(game: Game, tasks: Mapping[str, TaskQuestions]) -> Json:
    view_of = cache(partial(make_view, game))
    protocols = dict.fromkeys(one.protocol for task, one in tasks.items() if find_task(task).at == "popup")
    views = [view_of(observer, protocol) for protocol in protocols for observer in PLAYERS]
    pairs = dict.fromkeys(_reports(question) for view in views for question in view.questions)
    popups = sorted(pairs, key=lambda reports: min(report.second for report in reports))
    questions = [
        question
        for task, asked in tasks.items()
        for observer in PLAYERS
        for question in _questions(view_of(observer, asked.protocol), task, asked, popups)
    ]
    return {
        "name": printable(game.name),
        "seconds": game.seconds,
        "origin": ", ".join(describe_origin(game.simulated, game.played_by, game.played_in)),
        "warnings": [printable(warning) for warning in game.warnings],
        "plan": game.plan and lay_out(game.plan),
        "chat": _chat(game),
        "popups": [_popup(reports) for reports in popups],
        "questions": sorted(questions, key=lambda question: question["second"]),
    }


def _reports(question: Question) -> tuple[Report, ...]:
    """Returns the popup's two reports, in an order that is the same from both players' views."""
    return tuple(sorted((question.own, question.partner), key=lambda one: (one.player, one.second)))


def _popup(reports: Sequence[Report]) -> Json:
    def card(kind: str) -> Json:
        beliefs = [report.belief(kind) for report in reports]
        agree = TASKS[f"agree_{kind}"].target(Question(*reports))
        return {
            "material": beliefs[0].material,
            "agree": None if agree is None or reports[0].player == reports[1].player else bool(agree),
            "answers": [(belief.about, belief.answer) for belief in beliefs],
        }

    return {
        "reports": [{"player": report.player, "second": report.second} for report in reports],
        "kinds": [card(kind) for kind in KINDS],
    }


def _chat(game: Game) -> list[Json]:
    """Lists the game's chat lines. `paper` says whether the `paper` protocol keeps a line."""
    lines = sorted(game.utterances, key=lambda line: line.second)
    return [
        {"second": line.second, "player": line.player, "text": line.text}
        | ({"move": (line.move, *line.items)} if line.move else {})
        | {"paper": line.second >= 0 and (at == 0 or lines[at - 1].second != line.second)}
        for at, line in enumerate(lines)
    ]


def _questions(
    view: View, task: str, asked: TaskQuestions, popups: Sequence[tuple[Report, ...]]
) -> Iterator[Json]:
    at = find_task(task).at
    lines = [n for n, line in enumerate(_chat(view.game)) if line["paper"] or asked.protocol != "paper"]
    for place, case in enumerate(find_task(task).cases(view)):
        if (guesses := asked.guesses(case, place)) is None:
            continue
        entry = {"task": task, "view": case.view, "second": case.step, "about": case.about}
        entry |= {"answer": case.answer, "guesses": guesses}
        if at == "popup":
            yield entry | _in_popup(task, view.questions[place], popups)
        else:
            yield entry | ({"line": lines[place]} if at == "utterance" else {})


def _in_popup(task: str, question: Question, popups: Sequence[tuple[Report, ...]]) -> Json:
    """Says where a question is: its popup and, for the paper's tasks, its kind and whose answer it is."""
    reports = _reports(question)
    place = {"popup": popups.index(reports)}
    if task in TASKS:
        place["kind"] = KINDS.index(TASKS[task].kind)
        if (subject := TASKS[task].subject) != "agree":
            place["report"] = reports.index(question.own if subject == "own" else question.partner)
    return place


def _swatch(material: str) -> str:
    file = io.BytesIO()
    Image.fromarray(texture(material)).save(file, "PNG")
    return f"data:image/png;base64,{b64encode(file.getvalue()).decode()}"
