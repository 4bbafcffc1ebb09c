"""The report on two models: their paired difference, and the questions on which they disagree."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from mindcraft_jax.analysis.overview import reader_warnings
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.evaluation.lookup import no_scores
from mindcraft_jax.experiments.comparison import compare_task
from mindcraft_jax.pages.document import (
    Column,
    Document,
    Headline,
    Part,
    Table,
    count_column,
    counted,
    interval_column,
    p_column,
    score_column,
    task_title,
)
from mindcraft_jax.reporting import caveats
from mindcraft_jax.reporting.figures import figure_5, learning_curves
from mindcraft_jax.reporting.findings import Entry, Findings, Models, is_right
from mindcraft_jax.reporting.guesses import VIEWER, choice_of, question_key, viewer_parts
from mindcraft_jax.reporting.reliability import calibration_parts
from mindcraft_jax.reporting.score_tables import other_score_tables, table_2
from mindcraft_jax.reporting.stages import stage_parts
from mindcraft_jax.tasks.registry import find_task
from mindcraft_jax.tasks.scores import select
from mindcraft_jax.tasks.tables import metric_notes, metric_title, number, span

Differences = Mapping[str, Mapping[str, Any]]
_signed = "{:+.3f}".format


def side_by_side_document(first: Findings, second: Findings, traced_games: int) -> Document:
    """Of a sweep, each task takes the best setting on validation, or with folds the nested choice."""
    both = f"{first.folder} and {second.folder}"
    for side in (first, second):
        if not side.featured:
            raise no_scores(side.folder, side.split, sweeps=True)
    if not (tasks := [task for task in first.featured if task in second.featured]):
        raise MindCraftError(f"{both} have no task in common.")
    sides = [_lettered(side, letter, tasks) for side, letter in zip((first, second), "AB", strict=True)]
    models = {task: [side[task] for side in sides] for task in tasks}
    differences = {task: compare_task(task, *_evaluations(pair), both) for task, pair in models.items()}

    entries = {id(entry): entry for side in sides for entry in side.values()}
    findings = replace(
        second if first.why_no_games else first,
        kind="Two models",
        nested=(),
        chosen=None,
        entries=list(entries.values()),
        notes=list(dict.fromkeys([*first.notes, *second.notes])),
    )
    sections: dict[str, list[Part]] = {
        "Difference": [_difference_table(differences), _disagreement_table(models)],
        VIEWER: [*viewer_parts(findings, models, traced_games), *reader_warnings(findings.scored_games)],
        "Scores": [
            *table_2(findings),
            figure_5(findings),
            *other_score_tables(models),
            *stage_parts(models),
            *calibration_parts(models),
        ],
        "Training": [learning_curves(findings.entries)],
    }
    notes = list(caveats.notes(findings))
    if alone := [task_title(task) for task in (*first.featured, *second.featured) if task not in tasks]:
        notes.append(f"Left out, since only one of the two has them: {'; '.join(alone)}.")
    return Document(
        "report",
        f"{first.folder.name} against {second.folder.name}",
        [("A", _described(first)), ("B", _described(second)), *caveats.facts(findings)],
        first.simulated or second.simulated,
        sections,
        list(_headlines(differences)),
        notes,
        list(caveats.warnings(findings)),
    )


def _described(side: Findings) -> str:
    return f"{side.kind} {side.folder.parent.name}/{side.folder.name}"


def _lettered(side: Findings, letter: str, tasks: Sequence[str]) -> dict[str, Entry]:
    """Each task's entry, with the scores of those tasks alone."""
    lettered: dict[str, Entry] = {}
    entries = side.for_comparison()
    for entry in entries.values():
        if entry.evaluation and (own := [task for task in tasks if entries[task] == entry]):
            evaluation = replace(entry.evaluation, scores={task: entry.scores[task] for task in own})
            lettered |= dict.fromkeys(
                own, Entry(f"{letter}: {entry.label}", entry.config, entry.runs, evaluation)
            )
    return lettered


def _evaluations(pair: Sequence[Entry]) -> tuple[Any, Any]:
    return pair[0].evaluation, pair[1].evaluation


def _headlines(differences: Differences) -> Iterator[Headline]:
    for task, one in differences.items():
        verdict = {"first": "A is better.", "second": "B is better."}.get(
            one["better"], "Neither is clearly better."
        )
        interval = f"; 95% interval {span(one['interval'])} over games" if one["interval"] else ""
        yield Headline(
            task_title(task),
            _signed(one["difference"]),
            f"{metric_title([task])} of A minus B's, on {counted(one['games'], 'game')}{interval}. {verdict}",
            [
                ("A", number(one["first"])),
                ("B", number(one["second"])),
                ("p", p_column().text(one["p_value"])),
            ],
        )


def _difference_table(differences: Differences) -> Table:
    keys = ("games", "first", "second", "difference", "interval", "p_value")
    columns = [
        Column("Question"),
        count_column("Games"),
        *map(score_column, "AB"),
        Column("A minus B", _signed),
    ]
    caption = (
        "Both are scored on the same games. One is called better only where the interval and p agree. "
        "p is from a two-sided test that swaps the two models game by game, and is not adjusted."
    )
    return Table(
        "difference",
        f"Paired difference in {metric_title(differences, short=True)}",
        " ".join([caption, *metric_notes(differences)]),
        [*columns, interval_column(), p_column()],
        [[task_title(task), *(one[key] for key in keys)] for task, one in differences.items()],
    )


def _disagreement_table(models: Models) -> Table:
    rows = []
    for task, pair in models.items():
        ours, theirs = (sorted(select(entry.predictions[0], task), key=question_key) for entry in pair)
        both = list(zip(ours, theirs, strict=True))
        right = Counter((is_right(a), is_right(b)) for a, b in both)
        counts = (right[a, b] for a in (True, False) for b in (True, False))
        rows.append(
            [task_title(task), len(both), sum(choice_of(a) != choice_of(b) for a, b in both), *counts]
        )
    titles = ("Answers", "They disagree", "Both right", "Only A right", "Only B right", "Both wrong")
    caption = "Counts for each one's first seed. The list under the game viewer has the questions themselves."
    if "move" in models:
        caption += " Two predictions of one move agree, whatever their items."
    if any(find_task(task).at == "tenth" for task in models):
        caption += " Missing recipes are counted at the end of the game."
    return Table(
        "disagreements",
        "Where they disagree",
        caption,
        [Column("Question"), *map(count_column, titles)],
        rows,
    )
