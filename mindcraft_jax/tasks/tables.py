"""Scores as the rows of tables, with their headings and notes.

The terminal's table, a sweep's and a report's are all put together from these rows.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from mindcraft_jax.game.formats.fields import printable
from mindcraft_jax.game.formats.origin import NOT_MINECRAFT_NOTE
from mindcraft_jax.tasks.formatting import (
    Cells,
    Column,
    align,
    count_column,
    interval_column,
    number,
    rows_text,
    score_column,
)
from mindcraft_jax.tasks.registry import find_task
from mindcraft_jax.tasks.scores import Scores, headline

SIMULATED_NOTE = "These scores are on simulated games. They say nothing about real players."
HINDSIGHT_NOTE = "These scores had hindsight: the model was given labels that nobody had during the game."
FAILED_CHECK = (
    "These games have the names of the authors' release but differ from it, so the scores are not comparable "
    "with the paper's. `mindcraft check` lists the differences."
)

TASK, MODEL, SCORE = Column("Task"), Column("Model"), Column("Score")
VALUE, ACCURACY, ENSEMBLE = map(score_column, ("Value", "Accuracy", "Ensemble"))
OVER_GAMES, OVER_SEEDS = map(interval_column, ("95% over games", "95% over seeds"))
ANSWERS, SEEDS = map(count_column, ("Answers", "Seeds"))
_BASELINES = Column("Baselines")


def fails_release_check(tasks: Iterable[Mapping[str, Any]]) -> bool:
    return any(FAILED_CHECK in task.get("warnings", ()) for task in tasks)


def task_title(task: str) -> str:
    return find_task(task).title


def key_title(key: str) -> str:
    """Turns a metric's or a baseline's key in JSON into a heading: `weighted_f1` as `Weighted F1`."""
    return (
        key.replace("_", " ").capitalize().replace("f1", "F1").replace("Iou", "IoU").replace(" iou", " IoU")
    )


def metric_title(tasks: Iterable[str], *, short: bool = False) -> str:
    """Returns the heading of a column that has these tasks' scores."""
    metrics = {find_task(task).metric for task in tasks}
    if short and metrics == {"weighted_f1"}:
        return "F1"
    return key_title(metrics.pop()) if len(metrics) == 1 else "Score"


def metric_notes(tasks: Iterable[str]) -> list[str]:
    """Says which metric each task has, if they differ and so no heading can say."""
    metrics = {task: find_task(task).metric for task in tasks}
    each = "; ".join(f"{task}: {metric}" for task, metric in metrics.items())
    return [f"Each task is scored by its own metric ({each})."] if len(set(metrics.values())) > 1 else []


def origin_notes(tasks: Collection[Mapping[str, Any]]) -> list[str]:
    """Lists what has to be said of the games behind some tasks' scores, and the scores' own warnings."""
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


def baseline_titles(tasks: Iterable[Mapping[str, Any]]) -> dict[str, str]:
    """Returns a heading for each baseline that is among some tasks' scores."""
    tasks = list(tasks)
    simulated = any(task.get("simulated") for task in tasks)
    return {name: _baseline_title(name, simulated) for task in tasks for name in task.get("baselines", ())}


def _baseline_title(name: str, simulated: bool) -> str:
    return "Players" if name == "human" and simulated else key_title(name)  # a machine may have played


def seed_span(task: str, scores: Mapping[str, Any]) -> Sequence[float] | None:
    """Returns the interval over seeds. Student's interval can pass 0 and 1, so an F1's is cut there."""
    interval = scores.get("seed_interval")
    if interval and find_task(task).metric.endswith("f1"):
        return [max(interval[0], 0.0), min(interval[1], 1.0)]
    return interval


def score_cells(task: str, scores: Mapping[str, Any], metric: Column) -> dict[Column, Any]:
    """Returns the row of a task's scores, or of one of their breakdowns. Its main score is under `metric`."""
    return {
        metric: headline(task, scores),
        OVER_GAMES: scores.get("game_interval"),
        OVER_SEEDS: seed_span(task, scores),
        ENSEMBLE: headline(task, scores.get("ensemble", {})),
        ANSWERS: scores.get("count"),
        SEEDS: len(scores.get("by_seed", ())) or None,
    }


def baseline_cells(scores: Mapping[str, Any], titles: Mapping[str, str]) -> dict[Column, Any]:
    """Returns the columns of the baselines that `titles` names."""
    return {score_column(title, "baselines"): scores["baselines"].get(name) for name, title in titles.items()}


def other_score_rows(scores: Mapping[str, Any]) -> Iterator[Cells]:
    """Yields a row for each of a task's other scores, such as its log loss, and for its ensemble's."""
    for key, figure in scores.get("other_scores", {}).items():
        yield other_score_row(key_title(key), scores[key], figure, scores)
    if (error := scores.get("calibration_error")) is not None:
        yield other_score_row("Calibration error", error, {}, scores)
    for key, figure in (ensemble := scores.get("ensemble", {})).get("other_scores", {}).items():
        yield other_score_row(f"{key_title(key)} of the ensemble", ensemble[key], figure, scores)


def other_score_row(title: str, value: float, figure: Mapping[str, Any], scores: Mapping[str, Any]) -> Cells:
    """Returns the row of one `figure` among a task's `scores`, with its baselines in words."""
    beside = ", ".join(
        f"{_baseline_title(name, scores['simulated'])} {number(baseline)}"
        for name, baseline in figure.get("baselines", {}).items()
        if baseline is not None
    )
    return {SCORE: title, VALUE: value, OVER_GAMES: figure.get("game_interval"), _BASELINES: beside or None}


def whole_popup_rows(scores: Scores) -> Iterator[Cells]:
    """Yields the share of popups with all three answers right, if the model has all three tasks."""
    if whole := scores.get("status", {}).get("all_three_right"):
        title = f"All three right, of {whole['count']} popups"
        yield other_score_row(title, whole["share"], whole, scores["status"])


def stage_cells(task: str, scores: Mapping[str, Any]) -> dict[Column, Any]:
    """Returns a task's score at each tenth of the game, or nothing if it is not predicted that way."""
    return {score_column(stage): headline(task, part) for stage, part in scores.get("curve", {}).items()}


def score_table(scores: Scores) -> str:
    """Formats one model's scores for the terminal."""
    metric, titles = score_column(metric_title(scores)), baseline_titles(scores.values())
    main: list[Cells] = []
    others: list[Cells] = []
    for name, task in scores.items():
        parts = {name: task, **{f"  {about}": part for about, part in task["by_wording"].items()}}
        if differ := task.get("players_differ"):
            parts["  players differ"] = differ
        if ensemble := task.get("ensemble"):
            shared = {key: task[key] for key in ("count", "baselines")}
            parts[f"  ensemble of {len(task['by_seed'])}"] = ensemble | shared
        for label, part in parts.items():
            cells = score_cells(name, part, metric)
            shown = {column: cells[column] for column in (ANSWERS, metric, OVER_GAMES, OVER_SEEDS)}
            shown[ACCURACY] = part.get("accuracy")
            main.append({TASK: label, **shown, **baseline_cells(part, titles)})
        others += [{TASK: name, **row} for row in other_score_rows(task)]
    others += whole_popup_rows(scores)
    stages = [{TASK: name, **stage_cells(name, task)} for name, task in scores.items() if "curve" in task]
    blocks = [rows_text(main, always=[OVER_GAMES]), *metric_notes(scores)]
    blocks += [f"\n{rows_text(rows)}" for rows in (others, stages) if rows]
    return "\n".join([*blocks, *origin_notes(scores.values())])


def confusion_table(name: str, task: Mapping[str, Any]) -> str:
    """Formats a confusion matrix for the terminal. Rows and columns that are all zero are left out."""
    counts, answers = task["confusion"], task["answers"]
    columns = [at for at in range(len(answers)) if any(row[at] for row in counts)]
    rows = [[f"{name}: right \\ predicted", *(answers[at] for at in columns)]]
    rows += [
        [answer, *(row[at] for at in columns)]
        for answer, row in zip(answers, counts, strict=True)
        if any(row)
    ]
    return align(rows)
