"""The report's scores as tables: the paper's Table 2, and its breakdowns."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from mindcraft_jax.experiments.seed_table import published
from mindcraft_jax.reports.model.findings import Entry, Findings, Models, is_right
from mindcraft_jax.reports.pages.document import (
    Column,
    Headline,
    Table,
    count_column,
    counted,
    interval_column,
    score_column,
    task_title,
)
from mindcraft_jax.tasks.formatting import Cells, number, span
from mindcraft_jax.tasks.predictions import tallies_by_game
from mindcraft_jax.tasks.registry import find_task
from mindcraft_jax.tasks.scores import headline, select
from mindcraft_jax.tasks.statistics import game_interval
from mindcraft_jax.tasks.tables import (
    MODEL,
    SCORE,
    TASK,
    baseline_titles,
    fails_release_check,
    metric_notes,
    metric_title,
    other_score_row,
    other_score_rows,
    whole_popup_rows,
)

_BASELINES_EXPLAINED = {
    "chance": "guesses evenly",
    "most_frequent": "gives the commonest training answer",
    "prior": "gives the commonest for the wording and elapsed time",
    "human": "gives the other player's answer, and takes both players' reports",
    "nothing": "says that no recipe is missing",
    "unused_first": "picks the materials that the plan has no use for yet",
    "plan_prior": "learns from the plan's shape alone",
    "all_known": "says that the partner lacks every recipe that the observer knows",
    "all_known_if_gap": "says so only if the observer lacks one too",
    "chat_rules": "reads the chat by fixed rules",
}


def published_score(entry: Entry, task: str, split: str | None) -> tuple[float, float] | None:
    """The paper's value and its margin: on validation for that split, and on test for any other."""
    cell = entry.config and published(entry.config, task)
    if not cell or fails_release_check(entry.scores.values()):
        return None
    return (
        (cell.validation, cell.validation_margin) if split == "validation" else (cell.test, cell.test_margin)
    )


def intervals(task: str, scores: Mapping[str, Any]) -> list[Sequence[float] | None]:
    """The intervals over games and over seeds. Student's interval is clipped to an F1's range."""
    seeds = scores["seed_interval"]
    if seeds and find_task(task).metric.endswith("f1"):
        seeds = [max(seeds[0], 0.0), min(seeds[1], 1.0)]
    return [scores["game_interval"], seeds]


def headlines(findings: Findings) -> Iterator[Headline]:
    for task, entry in findings.for_comparison().items():
        scores = entry.scores[task]
        spans = [
            f"{span(interval)} over {unit}"
            for interval, unit in zip(intervals(task, scores), ("games", "seeds"), strict=True)
            if interval
        ]
        model = f"Model: {entry.label}. " if len(findings.entries) > 1 else ""
        sample = f"{counted(scores['count'], 'answer')} in {counted(scores['games'], 'game')}"
        yield Headline(
            task_title(task),
            number(headline(task, scores)),
            f"{model}{metric_title([task])} on {sample}"
            + (f"; 95% interval {' and '.join(spans)}" if spans else ""),
            [(title, number(scores["baselines"][name])) for name, title in baseline_titles([scores]).items()],
        )


def table_2(findings: Findings) -> Iterator[Table]:
    """The scores on the report's split. A sweep also gets them on validation, as in the paper."""
    yield _scores_table(findings, "table2", findings.split, [entry.scores for entry in findings.entries])
    if findings.split == "test" and any(entry.validation for entry in findings.entries):
        validation = [entry.validation for entry in findings.entries]
        yield _scores_table(findings, "table2-validation", "validation", validation)
    if rows := [
        [task_title(task), headline(task, one), *intervals(task, one), one["count"]]
        for scores in findings.nested
        for task, one in scores.items()
    ]:
        caption = (
            "For each fold, the setting was chosen without that fold's games, so choosing flatters nothing."
        )
        columns = [Column("Question"), score_column(metric_title(findings.featured, short=True))]
        columns += [*map(interval_column, ("95% over games", "95% over seeds")), count_column("Answers")]
        yield Table("nested", "The best setting, by nested cross-validation", caption, columns, rows)


def _scores_table(findings: Findings, name: str, split: str | None, scores: list[dict]) -> Table:
    baselines = baseline_titles(task for one in scores for task in one.values())
    rows = [
        [
            task_title(task),
            entry.label,
            *_measured(task, one[task], baselines),
            *_published(findings, entry, task, split),
        ]
        for task in findings.featured
        for entry, one in zip(findings.entries, scores, strict=True)
        if task in one
    ]
    columns = [
        *map(Column, ("Question", "Model")),
        score_column(metric_title(findings.featured, short=True)),
        *map(interval_column, ("95% over games", "95% over seeds")),
        *map(count_column, ("Answers", "Seeds")),
        *map(score_column, ("Ensemble", *baselines.values())),
        score_column("Published"),
        Column("Margin", "±{:.3f}".format),
        Column("Published is"),
    ]
    explained = "; ".join(
        f"{baselines[key]} {text}" for key, text in _BASELINES_EXPLAINED.items() if key in baselines
    )
    sentences = [
        "The mean over seeds.",
        *(
            ["An ensemble averages their probabilities."]
            if any("ensemble" in task for one in scores for task in one.values())
            else []
        ),
        *metric_notes(findings.featured),
        *([f"{explained}."] if explained else []),
    ]
    if any(row[-1] for row in rows):
        sentences.append(
            "Published values are Bara et al.'s (2021) on their "
            f"{'validation' if split == 'validation' else 'test'} games. They are comparable only on the "
            "official 2021 split, under the paper protocol."
        )
    where = "pooled over folds" if split == "crossval" else f"on the {split} split"
    title = f"Table 2. {metric_title(findings.featured)} {where}"
    return Table(name, title, " ".join(sentences), columns, rows, folded=split != findings.split)


def _measured(task: str, scores: Mapping[str, Any], baselines: Iterable[str]) -> list[Any]:
    own = [headline(task, scores), *intervals(task, scores), scores["count"], len(scores["by_seed"])]
    return [*own, headline(task, scores.get("ensemble", {})), *map(scores["baselines"].get, baselines)]


def _published(findings: Findings, entry: Entry, task: str, split: str | None) -> list[Any]:
    cell = published_score(entry, task, split)
    return [*cell, "comparable" if findings.comparable(entry) else "not comparable"] if cell else [None] * 3


def wording_tables(findings: Findings) -> Iterator[Table]:
    """Yields the table of scores by wording, if any task has wordings."""
    worded = {task: entry for task, entry in findings.featured.items() if entry.scores[task]["by_wording"]}
    if not worded:
        return
    baselines = baseline_titles(entry.scores[task] for task, entry in worded.items())
    rows = []
    for task, entry in worded.items():
        for about, part in entry.scores[task]["by_wording"].items():
            games = tallies_by_game(task, [select(seed, task, about) for seed in entry.predictions])
            own = part["count"], headline(task, part), game_interval(games, find_task(task).seed_scores)
            rows.append([task_title(task), entry.label, about, *own, *map(part["baselines"].get, baselines)])
    columns = [
        *map(Column, ("Question", "Model", "Wording")),
        count_column("Answers"),
        score_column(metric_title(worded, short=True)),
        interval_column(),
        *map(score_column, baselines.values()),
    ]
    yield Table(
        "wording",
        f"{metric_title(worded)} by wording",
        "With self, the player whose answer is predicted was asked about themselves; with other, about their "
        "partner.",
        columns,
        rows,
    )


def other_score_tables(models: Models) -> Iterator[Table]:
    """Yields the table of other scores, such as log loss, if any task has them."""
    rows: list[Cells] = []
    for task, entries in models.items():
        for entry in entries:
            scores, names = entry.scores[task], {TASK: task_title(task), MODEL: entry.label}
            own = list(other_score_rows(scores))
            if differ := scores.get("players_differ"):
                title = f"F1 where the players differ ({counted(differ['count'], 'answer')})"
                own.append(other_score_row(title, headline(task, differ), differ, scores))
            rows += [{**names, **row} for row in own]
    for entry in models.get("status", ()):
        rows += [{TASK: "Whole popups", MODEL: entry.label, **row} for row in whole_popup_rows(entry.scores)]
    if rows:
        caption = "Scores are means over seeds."
        if any(row[SCORE] == "Log loss" for row in rows):
            caption += (
                " Log loss, Brier and calibration error judge the probabilities, and lower is better."
                " Frequencies always gives the shares of the training answers."
            )
        yield Table.of("other-scores", "Other scores", caption, rows)


def game_table(findings: Findings) -> Table:
    tasks = list(findings.featured)
    right: dict[str, dict[str, list[bool]]] = defaultdict(lambda: {task: [] for task in tasks})
    for task, entry in findings.featured.items():
        for one in select(entry.predictions[0], task):
            right[one.game][task].append(is_right(one))
    return Table(
        "by-game",
        "Right answers in each game",
        "Counts for the first seed, to find a game worth watching.",
        [
            Column("Game"),
            *(count_column(f"{task_title(task)}: {of}") for task in tasks for of in ("right", "asked")),
        ],
        [
            [game, *(total(right[game][task]) for task in tasks for total in (sum, len))]
            for game in sorted(right)
        ],
        folded=True,
    )
