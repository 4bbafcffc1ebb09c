"""The report on several models: their paired differences, and the questions on which two disagree."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from string import ascii_uppercase
from typing import Any

from mindcraft_jax.experiments.comparison import compare_task, folder_names, pairs_by_task, with_verdicts
from mindcraft_jax.game.formats.fields import printable
from mindcraft_jax.reports.corpus.overview import reader_warnings
from mindcraft_jax.reports.model import caveats
from mindcraft_jax.reports.model.figures import figure_5, learning_curves
from mindcraft_jax.reports.model.findings import Entry, Findings, Models, is_right
from mindcraft_jax.reports.model.guesses import VIEWER, choice_of, question_key, viewer_parts
from mindcraft_jax.reports.model.reliability import calibration_parts
from mindcraft_jax.reports.model.score_tables import other_score_tables, table_2
from mindcraft_jax.reports.model.stages import stage_parts
from mindcraft_jax.reports.pages.document import (
    Column,
    Document,
    Headline,
    LeftOut,
    Part,
    Table,
    count_column,
    counted,
    interval_column,
    p_column,
    score_column,
    task_title,
)
from mindcraft_jax.runs.lookup import no_scores
from mindcraft_jax.tasks.formatting import number, span
from mindcraft_jax.tasks.registry import find_task
from mindcraft_jax.tasks.scores import select
from mindcraft_jax.tasks.tables import metric_notes, metric_title

Differences = Sequence[Mapping[str, Any]]
_signed = "{:+.3f}".format


def side_by_side_document(
    first: Findings, second: Findings, traced_games: int, more: Sequence[Findings] = ()
) -> Document:
    """The page that compares two or more runs or sweeps.

    A sweep shows each task's best setting on validation or, with folds, its nested choice.
    """
    sides = [first, second, *more]
    for side in sides:
        if not side.featured:
            raise no_scores(side.folder, side.split, sweeps=True)
    folders = [side.folder for side in sides]
    pairs, names = pairs_by_task([side.featured for side in sides], folders), folder_names(folders)
    tasks = list(dict.fromkeys(task for task, *_ in pairs))
    letters = [*ascii_uppercase, *map(str, range(27, len(sides) + 1))][: len(sides)]
    named = [
        _named(side, f"{letter}: {name}", tasks)
        for side, letter, name in zip(sides, letters, names, strict=True)
    ]
    models = {task: [side[task] for side in named if task in side] for task in tasks}
    differences = with_verdicts(
        [
            {"task": task, "names": {"first": names[a], "second": names[b]}}
            | compare_task(
                task, *_evaluations(named[a][task], named[b][task]), f"{folders[a]} and {folders[b]}"
            )
            for task, a, b in pairs
        ]
    )

    entries = {id(entry): entry for side in named for entry in side.values()}
    findings = replace(
        next((side for side in sides if not side.why_no_games), first),
        kind="Several models",
        nested=(),
        chosen=None,
        entries=list(entries.values()),
        notes=list(dict.fromkeys(note for side in sides for note in side.notes)),
    )
    two = {task: models[task][:2] for task, *pair in pairs if pair == [0, 1]}
    unshared = LeftOut(VIEWER, "It shows A and B, which have no task in common.")
    sections: dict[str, list[Part]] = {
        "Difference": [_difference_table(differences), *([_disagreement_table(two)] if two else [])],
        VIEWER: [
            *(viewer_parts(findings, two, traced_games) if two else [unshared]),
            *reader_warnings(findings.scored_games),
        ],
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
    if alone := [task_title(task) for side in sides for task in side.featured if task not in tasks]:
        notes.append(f"Left out, since only one model has them: {'; '.join(alone)}.")
    if more:
        notes.append("The game viewer and the counts of disagreements show only A and B.")
    return Document(
        "report",
        f"{names[0]} against {', '.join(names[1:])}",
        [*zip(letters, map(_described, sides, names), strict=True), *caveats.facts(findings)],
        any(side.simulated for side in sides),
        sections,
        [] if more else list(_headlines(differences)),
        notes,
        list(caveats.warnings(findings)),
    )


def _described(side: Findings, name: str) -> str:
    model = f" ({side.entries[0].label})" if len(side.entries) == 1 else ""
    return f"{side.kind} {printable(name)}{model}"


def _named(side: Findings, name: str, tasks: Sequence[str]) -> dict[str, Entry]:
    """Each task's entry, with the scores of those tasks alone. That of a sweep also names its setting."""
    named: dict[str, Entry] = {}
    entries = side.for_comparison()
    for entry in entries.values():
        if entry.evaluation and (own := [task for task in tasks if entries.get(task) == entry]):
            evaluation = replace(entry.evaluation, scores={task: entry.scores[task] for task in own})
            label = printable(name) + f" ({entry.label})" * (len(side.entries) > 1)
            named |= dict.fromkeys(own, Entry(label, entry.config, entry.runs, evaluation))
    return named


def _evaluations(first: Entry, second: Entry) -> tuple[Any, Any]:
    return first.evaluation, second.evaluation


def _headlines(differences: Differences) -> Iterator[Headline]:
    for one in differences:
        task, verdicts = one["task"], {"first": "A is better.", "second": "B is better."}
        verdict = verdicts.get(one["better"], "Neither is clearly better.")
        interval = f"; 95% interval {span(one['interval'])} over games" if one["interval"] else ""
        yield Headline(
            task_title(task),
            _signed(one["difference"]),
            f"{metric_title([task])} of A minus B's, on {counted(one['games'], 'game')}{interval}. {verdict}",
            [
                ("A", number(one["first"])),
                ("B", number(one["second"])),
                ("Adjusted p", p_column().text(one["adjusted_p"])),
            ],
        )


def _difference_table(differences: Differences) -> Table:
    keys = ("games", "first", "second", "difference", "interval", "p_value", "adjusted_p")
    tasks = dict.fromkeys(one["task"] for one in differences)
    columns = [
        *map(Column, ("Question", "Pair")),
        count_column("Games"),
        *map(score_column, ("First", "Second")),
        Column("Difference", _signed),
        interval_column(),
        *map(p_column, ("p", "Adjusted p")),
        Column("Better"),
    ]
    caption = (
        "All are scored on the same games. p is from a two-sided test that swaps two models game by game, "
        "and the adjustment is Benjamini and Hochberg's, over this table. One model is called better "
        "only where the interval and the adjusted p agree."
    )
    rows = [
        [
            task_title(one["task"]),
            "{first} minus {second}".format(**one["names"]),
            *(one[key] for key in keys),
            one["names"].get(one["better"]),
        ]
        for one in differences
    ]
    title = f"Paired difference in {metric_title(tasks, short=True)}"
    return Table("difference", title, " ".join([caption, *metric_notes(tasks)]), columns, rows)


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
