"""Scores as plain-text tables."""

import csv
import io
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from mindcraft_jax.game.formats.fields import printable
from mindcraft_jax.game.formats.origin import NOT_MINECRAFT_NOTE
from mindcraft_jax.tasks.registry import find_task
from mindcraft_jax.tasks.scores import Scores, headline
from mindcraft_jax.tasks.task import STAGES

SIMULATED_NOTE = "These scores are on simulated games. They say nothing about real players."
HINDSIGHT_NOTE = "These scores had hindsight: the model was given labels that nobody had during the game."
FAILED_CHECK = (
    "These games have the names of the authors' release but differ from it, so the scores are not comparable "
    "with the paper's. `mindcraft check` lists the differences."
)


def fails_release_check(tasks: Iterable[Mapping[str, Any]]) -> bool:
    return any(FAILED_CHECK in task.get("warnings", ()) for task in tasks)


def number(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def span(interval: Sequence[float] | None) -> str:
    return "-" if interval is None else f"{interval[0]:.3f} to {interval[1]:.3f}"


def align(rows: Sequence[Sequence[object]]) -> str:
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    lines = (
        "  ".join(str(cell).ljust(width) for cell, width in zip(row, widths, strict=True)) for row in rows
    )
    return "\n".join(line.rstrip() for line in lines)


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """Writes rows as CSV. None is an empty cell, and text stays text in a spreadsheet and in a terminal."""

    def cell(value: object) -> object:
        if not isinstance(value, str):
            return value
        text = printable(value)
        return f"'{text}" if text.lstrip().startswith(tuple("=+-@")) else text  # else it would be a formula

    file = io.StringIO()
    csv.writer(file, lineterminator="\n").writerows(map(cell, row) for row in rows)
    return file.getvalue()


def key_title(key: str) -> str:
    """A metric's or a baseline's key in JSON as a heading: `weighted_f1` as `Weighted F1`."""
    return (
        key.replace("_", " ").capitalize().replace("f1", "F1").replace("Iou", "IoU").replace(" iou", " IoU")
    )


def metric_title(tasks: Iterable[str], *, short: bool = False) -> str:
    """The heading of a column that has these tasks' scores."""
    metrics = {find_task(task).metric for task in tasks}
    if short and metrics == {"weighted_f1"}:
        return "F1"
    return key_title(metrics.pop()) if len(metrics) == 1 else "Score"


def metric_notes(tasks: Iterable[str]) -> list[str]:
    """Which metric each task has, if they differ and so no heading can say."""
    metrics = {task: find_task(task).metric for task in tasks}
    each = "; ".join(f"{task}: {metric}" for task, metric in metrics.items())
    return [f"Each task is scored by its own metric ({each})."] if len(set(metrics.values())) > 1 else []


def origin_notes(tasks: Collection[Mapping[str, Any]]) -> list[str]:
    """What has to be said of the games behind some tasks' scores, and the scores' own warnings."""
    notes = {
        "simulated": SIMULATED_NOTE,
        "outside_minecraft": NOT_MINECRAFT_NOTE,
        "hindsight": HINDSIGHT_NOTE,
    }
    warnings = dict.fromkeys(text for task in tasks for text in task.get("warnings", ()))
    return [
        *(note for key, note in notes.items() if any(task.get(key) for task in tasks)),
        *(f"Warning: {printable(text)}" for text in warnings),
    ]


def baseline_title(name: str, simulated: bool) -> str:
    """The players' own answers are called human only if no machine played."""
    return "Players" if name == "human" and simulated else key_title(name)


def baseline_titles(tasks: Iterable[Mapping[str, Any]]) -> dict[str, str]:
    """A heading for each baseline that is among some tasks' scores."""
    tasks = list(tasks)
    simulated = any(task.get("simulated") for task in tasks)
    return {name: baseline_title(name, simulated) for task in tasks for name in task.get("baselines", ())}


def baselines_in_words(figure: Mapping[str, Any], task: Mapping[str, Any]) -> str:
    """The baselines of one of a task's figures."""
    known = ((name, value) for name, value in figure["baselines"].items() if value is not None)
    return ", ".join(f"{baseline_title(name, task['simulated'])} {number(value)}" for name, value in known)


def score_table(scores: Scores) -> str:
    several_seeds = any(len(task["by_seed"]) > 1 for task in scores.values())
    intervals = {"game_interval": "95% over games"} | (
        {"seed_interval": "95% over seeds"} if several_seeds else {}
    )

    baselines = baseline_titles(scores.values())

    def row(label: str, name: str, part: Mapping[str, Any]) -> list[object]:
        spans = [span(part.get(key)) for key in intervals]
        others = [part.get("accuracy"), *map(part["baselines"].get, baselines)]
        return [label, part["count"], number(headline(name, part)), *spans, *map(number, others)]

    rows: list[list[Any]] = [
        ["Task", "Answers", metric_title(scores), *intervals.values(), "Accuracy", *baselines.values()]
    ]
    for name, task in scores.items():
        rows.append(row(name, name, task))
        rows += [row(f"  {about}", name, part) for about, part in task["by_wording"].items()]
        if differ := task.get("players_differ"):
            rows.append(row("  players differ", name, differ))
        if ensemble := task.get("ensemble"):
            shared = {key: task[key] for key in ("count", "baselines")}
            rows.append(row(f"  ensemble of {len(task['by_seed'])}", name, ensemble | shared))
    tables = [align(rows), *metric_notes(scores), *_other_scores(scores), *_curves(scores)]
    return "\n".join([*tables, *origin_notes(scores.values())])


def _other_scores(scores: Scores) -> list[str]:
    rows = []
    for name, task in scores.items():
        for key, figure in task.get("other_scores", {}).items():
            beside = baselines_in_words(figure, task)
            rows.append(
                [f"{key_title(key)} of {name}", number(task[key]), span(figure["game_interval"]), beside]
            )
        if (error := task.get("calibration_error")) is not None:
            rows.append([f"Calibration error of {name}", number(error), "-", ""])
        for key, figure in (ensemble := task.get("ensemble", {})).get("other_scores", {}).items():
            label = f"{key_title(key)} of {name}'s ensemble"
            rows.append([label, number(ensemble[key]), span(figure["game_interval"]), ""])
    if whole := scores.get("status", {}).get("all_three_right"):
        label = f"All three right, of {whole['count']} popups"
        beside = baselines_in_words(whole, scores["status"])
        rows.append([label, number(whole["share"]), span(whole["game_interval"]), beside])
    return ["", align([["Also", "Value", "95% over games", "Baselines"], *rows])] if rows else []


def _curves(scores: Scores) -> list[str]:
    curves = {name: task["curve"] for name, task in scores.items() if "curve" in task}
    rows = [
        [name, *(number(headline(name, part)) for part in curve.values())] for name, curve in curves.items()
    ]
    return ["", align([["Game seen", *STAGES], *rows])] if rows else []


def confusion_table(name: str, task: Mapping[str, Any]) -> str:
    """Rows are right answers and columns predictions. Those that are all zero are left out."""
    counts, answers = task["confusion"], task["answers"]
    columns = [at for at in range(len(answers)) if any(row[at] for row in counts)]
    rows = [[f"{name}: right \\ predicted", *(answers[at] for at in columns)]]
    rows += [
        [answer, *(row[at] for at in columns)]
        for answer, row in zip(answers, counts, strict=True)
        if any(row)
    ]
    return align(rows)
