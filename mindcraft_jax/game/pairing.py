"""Finds the reports that answer the same popup."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from operator import attrgetter

from mindcraft_jax.game.types import Report
from mindcraft_jax.game.vocabulary import KINDS, POPUP_SECONDS

REPEAT_SECONDS = 30


def reference_pairs(reports: Iterable[Report]) -> list[tuple[Report, Report]]:
    """Pairs reports as the authors' parser does, each pair in log order. One player may have written both."""
    groups: dict[object, list[Report]] = defaultdict(list)
    for report in reports:
        groups[report.status.material, report.knowledge.material].append(report)
    pairs = []
    for group in groups.values():
        if len(group) == 2 and group[0].player == group[1].player:
            continue
        at = 0
        while at + 2 <= len(group):
            while group[at].player == group[at + 1].player and at + 2 < len(group):
                at += 1
            pairs.append((group[at], group[at + 1]))
            at += 2
    return pairs


def without_repeats(reports: Iterable[Report]) -> list[Report]:
    """Sorts reports by time, and drops those that a player sent again unchanged within 30 s."""
    kept = []
    counted_at: dict[object, int] = {}
    for report in sorted(reports, key=lambda report: report.second):
        content = (report.player, report.status, report.knowledge, report.task)
        if content not in counted_at or report.second - counted_at[content] > REPEAT_SECONDS:
            counted_at[content] = report.second
            kept.append(report)
    return kept


def counterpart(report: Report, reports: Sequence[Report]) -> Report | None:
    """Finds the other player's answer to the same popup, if there is one. `reports` are in time order."""
    mirrored, second = report.mirrored(), attrgetter("second")
    first = bisect_right(reports, report.second - POPUP_SECONDS, key=second)
    candidates = [
        other
        for other in reports[first : bisect_left(reports, report.second + POPUP_SECONDS, key=second)]
        if other.player == mirrored.player and _questions(other) == _questions(mirrored)
    ]
    return min(candidates, key=lambda other: abs(other.second - report.second), default=None)


def _questions(report: Report) -> list[tuple[str, str | None]]:
    return [(report.belief(kind).about, report.belief(kind).material) for kind in KINDS]
