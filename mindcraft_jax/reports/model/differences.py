"""Says which of a report's models is better, in tables and in words."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

from mindcraft_jax.experiments.comparison import compare_task, with_verdicts
from mindcraft_jax.reports.model.findings import Entry, Findings, choice_of, is_right
from mindcraft_jax.reports.pages.document import listed
from mindcraft_jax.tasks.formatting import Cells, Column, Table, count_column, p_column, score_column
from mindcraft_jax.tasks.registry import find_task
from mindcraft_jax.tasks.statistics import FEWEST_GAMES
from mindcraft_jax.tasks.tables import MODEL, OVER_GAMES, TASK, metric_notes, metric_title, task_title

_RESULTS = {
    Column("Difference", "{:+.3f}".format): "difference",
    OVER_GAMES: "interval",
    p_column(): "p_value",
    p_column("Adjusted p"): "adjusted_p",
}
_VERDICTS = {"first": "better", "second": "worse", None: "unclear"}
_MOST_NAMES = 3  # in one clause of a verdict


class Pair(NamedTuple):
    task: str
    first: Entry
    second: Entry
    figures: Mapping[str, Any]
    """As `compare` gives them."""

    @property
    def ranking(self) -> tuple[str, str] | None:
        """The better model's name and the worse one's, or None if neither is clearly better."""
        names = self.first.label, self.second.label
        return {"first": names, "second": names[::-1], None: None}[self.figures["better"]]

    @property
    def names(self) -> Cells:
        return {TASK: task_title(self.task), MODEL: self.first.label, Column("Against"): self.second.label}


def compare_models(findings: Findings) -> list[Pair]:
    """Compares every pair of models. In a sweep, only the chosen setting is compared with the others."""
    pairs = [(task, *pair) for task in findings.models for pair in _rivals(findings, task)]
    figures = [_compare(*pair) for pair in pairs]
    return [Pair(*pair, one) for pair, one in zip(pairs, with_verdicts(figures), strict=True)]


def _rivals(findings: Findings, task: str) -> list[tuple[Entry, Entry]]:
    if findings.is_sweep:
        return [(best, other) for best, *others in findings.contests(task) for other in others]
    return list(combinations(findings.models[task], 2))


def _compare(task: str, first: Entry, second: Entry) -> dict[str, Any]:
    assert first.evaluation and second.evaluation
    return compare_task(task, first.evaluation, second.evaluation, f"{first.label} and {second.label}")


def verdicts(findings: Findings, pairs: Sequence[Pair]) -> Iterator[str]:
    """Says for each task which model is better, or that none clearly is."""
    for task in dict.fromkeys(pair.task for pair in pairs):
        own = [pair for pair in pairs if pair.task == task]
        verdict = _verdict(own, findings.is_sweep)
        if findings.chose_on_scored_games(task) and any(pair.ranking for pair in own):
            verdict += " The best setting was chosen on these same games, which flatters it."
        yield f"{task_title(task)}: {verdict}"


def _verdict(pairs: Sequence[Pair], is_sweep: bool) -> str:
    beaten: dict[str, list[str]] = {}
    for better, worse in filter(None, (pair.ranking for pair in pairs)):
        beaten.setdefault(better, []).append(worse)
    if not any(pair.figures["interval"] for pair in pairs):
        return f"no model is clearly better, since a verdict needs at least {FEWEST_GAMES} games."
    if not beaten and is_sweep:
        chosen = listed(list(dict.fromkeys(pair.first.label for pair in pairs)))
        return f"no setting is clearly better or worse than the one chosen ({chosen})."
    if not beaten:
        return "no model is clearly better than another."
    others = len({entry.label for pair in pairs for entry in (pair.first, pair.second)}) - 1
    leaders = sorted(beaten, key=lambda name: -len(beaten[name]))
    if len(beaten[leaders[0]]) == others:
        return f"{leaders[0]} is better than {_some_of(beaten[leaders[0]], others)}."
    clauses = (f"{name} is better than {_some_of(beaten[name], others)}" for name in leaders[:_MOST_NAMES])
    return f"no model is clearly the best, but {'; '.join(clauses)}."


def _some_of(names: Sequence[str], others: int) -> str:
    if len(names) <= _MOST_NAMES:
        return listed(names)
    return f"all {others} others" if len(names) == others else f"{len(names)} of the {others} others"


def difference_tables(findings: Findings, pairs: Sequence[Pair]) -> list[Table]:
    return [_difference_table(findings, pairs), _disagreement_table(pairs)] if pairs else []


def _difference_table(findings: Findings, pairs: Sequence[Pair]) -> Table:
    tasks = dict.fromkeys(pair.task for pair in pairs)
    metric = metric_title(tasks, short=True)
    details = {
        score_column(f"Its {metric}", "details"): "first",
        score_column(f"Other's {metric}", "details"): "second",
        Column("Games", str, "details"): "games",
    }
    rows = [
        {
            **pair.names,
            **{column: pair.figures[key] for column, key in _RESULTS.items()},
            Column("Verdict"): _VERDICTS[pair.figures["better"]],
            **{column: pair.figures[key] for column, key in details.items()},
        }
        for pair in pairs
    ]
    caption = (
        "A difference is the model's score minus the other's, on the same games. p is from a two-sided test "
        "that swaps the two game by game, and the adjustment is Benjamini and Hochberg's, over this table. "
        "A model is called better or worse only where the interval and the adjusted p agree."
    )
    title = f"Paired difference in {metric} {findings.where}"
    return Table.of("difference", title, " ".join([caption, *metric_notes(tasks)]), rows)


def _disagreement_table(pairs: Sequence[Pair]) -> Table:
    rows = []
    for pair in pairs:
        both = list(zip(pair.first.answers(pair.task), pair.second.answers(pair.task), strict=True))
        right = Counter((is_right(ours), is_right(theirs)) for ours, theirs in both)
        counts = {
            "They disagree": sum(choice_of(ours) != choice_of(theirs) for ours, theirs in both),
            "Only it is right": right[True, False],
            "Only the other is right": right[False, True],
            "Both right": right[True, True],
            "Both wrong": right[False, False],
            "Answers": len(both),
        }
        rows.append({**pair.names, **{count_column(title): count for title, count in counts.items()}})
    caption = "Counts are for each model's first seed."
    if any(pair.task == "move" for pair in pairs):
        caption += " Two predictions of one move agree, whatever their items."
    if any(find_task(pair.task).at == "tenth" for pair in pairs):
        caption += " Missing recipes are counted at the end of the game."
    return Table.of("disagreements", "Where the models disagree", caption, rows, folded=len(rows) > 12)
