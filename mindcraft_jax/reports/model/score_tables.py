"""The report's scores as tables: the paper's Table 2, and its breakdowns."""

from collections import Counter
from collections.abc import Iterator, Mapping

from mindcraft_jax.experiments.seed_table import published
from mindcraft_jax.reports.model.findings import Entry, Findings, is_right, where_scored
from mindcraft_jax.reports.pages.document import Headline, counted
from mindcraft_jax.tasks.formatting import Cells, Column, Table, count_column, number, score_column, span
from mindcraft_jax.tasks.predictions import tallies_by_game
from mindcraft_jax.tasks.registry import find_task
from mindcraft_jax.tasks.scores import Scores, headline, select
from mindcraft_jax.tasks.statistics import game_interval
from mindcraft_jax.tasks.tables import (
    ANSWERS,
    MODEL,
    OVER_GAMES,
    SCORE,
    TASK,
    baseline_cells,
    baseline_titles,
    fails_release_check,
    metric_notes,
    metric_title,
    other_score_row,
    other_score_rows,
    score_cells,
    seed_span,
    task_title,
    whole_popup_rows,
)

_PUBLISHED = (
    score_column("Published", "published"),
    Column("Margin", "±{:.3f}".format, "published"),
    Column("Published is", group="published"),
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
    """Returns the paper's value and its margin: on validation for that split, and on test for any other."""
    cell = entry.config and published(entry.config, task)
    if not cell or fails_release_check(entry.scores.values()):
        return None
    return (
        (cell.validation, cell.validation_margin) if split == "validation" else (cell.test, cell.test_margin)
    )


def headlines(findings: Findings) -> Iterator[Headline]:
    """Yields each task's best score, beside the baselines and the other folders' scores."""
    for task, entry in findings.for_comparison().items():
        scores = entry.scores[task]
        intervals = {"games": scores["game_interval"], "seeds": seed_span(task, scores)}
        spans = " and ".join(
            f"{span(interval)} over {unit}" for unit, interval in intervals.items() if interval
        )
        sample = f"{counted(scores['count'], 'answer')} in {counted(scores['games'], 'game')}"
        others = [one for one in findings.models[task] if findings.sides and one is not entry]
        beside = [(one.label, headline(task, one.scores[task])) for one in others]
        beside += [(title, scores["baselines"][name]) for name, title in baseline_titles([scores]).items()]
        yield Headline(
            task_title(task),
            number(headline(task, scores)),
            f"{metric_title([task])} of {entry.label}, on {sample}{f'; 95% interval {spans}' * bool(spans)}",
            [(name, number(value)) for name, value in beside],
        )


def table_2(findings: Findings) -> Iterator[Table]:
    """Yields the scores on the report's split. A sweep also gets them on validation, as in the paper."""
    yield _scores_table(findings, "table2", findings.split, [entry.scores for entry in findings.entries])
    if findings.split == "test" and any(entry.validation for entry in findings.entries):
        validation = [entry.validation for entry in findings.entries]
        yield _scores_table(findings, "table2-validation", "validation", validation)
    metric = score_column(metric_title(findings.models, short=True))
    if rows := [
        {TASK: task_title(task), **score_cells(task, one, metric)}
        for scores in findings.nested
        for task, one in scores.items()
    ]:
        caption = (
            "For each fold, the setting was chosen without that fold's games, so choosing flatters nothing."
        )
        yield Table.of("nested", "The best setting, by nested cross-validation", caption, rows)


def _scores_table(findings: Findings, name: str, split: str | None, scores: list[Scores]) -> Table:
    titles = baseline_titles(task for one in scores for task in one.values())
    metric = score_column(metric_title(findings.models, short=True))
    rows = [
        {TASK: task_title(task), MODEL: entry.label}
        | score_cells(task, one[task], metric)
        | baseline_cells(one[task], titles)
        | _published_cells(findings, entry, task, split)
        for task in findings.models
        for entry, one in zip(findings.entries, scores, strict=True)
        if task in one
    ]
    sentences = ["Scores are means over seeds."]
    if any("ensemble" in task for one in scores for task in one.values()):
        sentences.append("An ensemble averages their probabilities.")
    sentences += [*metric_notes(findings.models), *_explained(titles)]
    if any(row[_PUBLISHED[0]] for row in rows):
        sentences.append(
            "Published values are Bara et al.'s (2021) on their "
            f"{'validation' if split == 'validation' else 'test'} games. They are comparable only on the "
            "official 2021 split, under the paper protocol."
        )
    title = f"Table 2. {metric_title(findings.models)} {where_scored(split)}"
    return Table.of(name, title, " ".join(sentences), rows, folded=split != findings.split)


def _explained(titles: Mapping[str, str]) -> list[str]:
    clauses = [f"{titles[key]} {text}" for key, text in _BASELINES_EXPLAINED.items() if key in titles]
    return [f"{'; '.join(clauses)}."] if clauses else []


def _published_cells(findings: Findings, entry: Entry, task: str, split: str | None) -> dict[Column, object]:
    if not (cell := published_score(entry, task, split)):
        return dict.fromkeys(_PUBLISHED)
    verdict = "comparable" if findings.comparable(entry) else "not comparable"
    return dict(zip(_PUBLISHED, (*cell, verdict), strict=True))


def wording_tables(findings: Findings) -> Iterator[Table]:
    """Yields the table of scores by wording, if any task has wordings."""
    worded = {task: some for task, some in findings.models.items() if some[0].scores[task]["by_wording"]}
    titles = baseline_titles(entry.scores[task] for task, some in worded.items() for entry in some)
    rows = []
    for task, entry in ((task, entry) for task, some in worded.items() for entry in some):
        for about, part in entry.scores[task]["by_wording"].items():
            games = tallies_by_game(task, [select(seed, task, about) for seed in entry.predictions])
            cells = {
                TASK: task_title(task),
                MODEL: entry.label,
                Column("Wording"): about,
                score_column(metric_title(worded, short=True)): headline(task, part),
                OVER_GAMES: game_interval(games, find_task(task).seed_scores),
                ANSWERS: part["count"],
            }
            rows.append(cells | baseline_cells(part, titles))
    if rows:
        caption = (
            "With self, the player whose answer is predicted was asked about themselves; with other, about "
            "their partner."
        )
        title = f"{metric_title(worded)} by wording, {findings.where}"
        yield Table.of("wording", title, caption, rows, folded=len(findings.entries) > 1)


def other_score_tables(findings: Findings) -> Iterator[Table]:
    """Yields the table of other scores, such as log loss, if any task has them."""
    rows: list[Cells] = []
    for task, entries in findings.models.items():
        for entry in entries:
            scores, names = entry.scores[task], {TASK: task_title(task), MODEL: entry.label}
            own = list(other_score_rows(scores))
            if differ := scores.get("players_differ"):
                title = f"F1 where the players differ ({counted(differ['count'], 'answer')})"
                own.append(other_score_row(title, headline(task, differ), differ, scores))
            rows += [{**names, **row} for row in own]
    for entry in findings.models.get("status", ()):
        rows += [{TASK: "Whole popups", MODEL: entry.label, **row} for row in whole_popup_rows(entry.scores)]
    if rows:
        caption = "Scores are means over seeds."
        if any(row[SCORE] == "Log loss" for row in rows):
            caption += (
                " Log loss, Brier and calibration error judge the probabilities, and lower is better."
                " Frequencies always gives the shares of the training answers."
            )
        yield Table.of(
            "other-scores", f"Other scores {findings.where}", caption, rows, folded=len(findings.entries) > 1
        )


def game_table(findings: Findings) -> Table:
    counts: dict[tuple[str, str, str], Counter[bool]] = {}
    for task, entries in findings.models.items():
        for entry in entries:
            for one in entry.answers(task):
                counts.setdefault((one.game, task_title(task), entry.label), Counter())[is_right(one)] += 1
    rows = [
        [*key, right[True], right.total()] for key, right in sorted(counts.items(), key=lambda one: one[0][0])
    ]
    columns = [Column("Game"), TASK, MODEL, count_column("Right"), ANSWERS]
    caption = "Counts are for each model's first seed."
    return Table("by-game", "Right answers in each game", caption, columns, rows, folded=True)
