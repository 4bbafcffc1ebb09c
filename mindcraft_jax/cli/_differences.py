"""The tables of paired differences that `compare` and `evaluate --perturb` print."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from mindcraft_jax.game.formats.fields import printable
from mindcraft_jax.tasks.formatting import align, number, span
from mindcraft_jax.tasks.tables import metric_notes, metric_title, origin_notes


class Difference(NamedTuple):
    task: str
    label: str
    """What is compared."""
    figures: Mapping[str, Any]
    verdict: str


def difference_lines(rows: Sequence[Difference], heading: str, sides: tuple[str, str]) -> Iterator[str]:
    """Yields the tables and their notes. `heading` titles the labels, and `sides` are the scores' keys."""

    def cells(paired: Mapping[str, Any]) -> list[str]:
        scores = (number(paired[key]) for key in (*sides, "difference"))
        return [*scores, span(paired["interval"]), number(paired["p_value"]), number(paired["adjusted_p"])]

    tasks, titles = dict.fromkeys(row.task for row in rows), [side.title() for side in sides]
    tests = ["Difference", "95% over games", "p", "Adjusted p"]
    scores = [f"{title} {metric_title(tasks, short=True)}" for title in titles]
    table = [["Task", heading, "Split", "Games", *scores, *tests, "Verdict"]]
    losses = [["Log loss (lower is better)", heading, *titles, *tests]]
    for task, label, figures, verdict in rows:
        label, verdict = printable(label), printable(verdict)
        table.append([task, label, figures["split"], figures["games"], *cells(figures), verdict])
        losses += [[task, label, *cells(figures["log_loss"])]] if figures["log_loss"] else []
    yield "\n\n".join(align(one) for one in (table, losses) if one[1:])
    if rows[1:]:
        yield f"Adjusted p allows for making {len(rows)} comparisons (Benjamini and Hochberg)."
    if split := dict.fromkeys(row.task for row in rows if _interval_and_p_disagree(row.figures)):
        yield (
            f"For {', '.join(split)} the interval and the adjusted p disagree, as they can with few games "
            "or a marginal difference. A verdict needs an interval without 0 and an adjusted p under 0.05."
        )
    yield from (*metric_notes(tasks), *origin_notes([row.figures for row in rows]))


def _interval_and_p_disagree(figures: Mapping[str, Any]) -> bool:
    if figures["better"] or (interval := figures["interval"]) is None:
        return False
    return figures["adjusted_p"] < 0.05 or not interval[0] <= 0 <= interval[1]
