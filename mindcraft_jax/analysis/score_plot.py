"""The paper's Figure 5: each model's F1, beside the baselines and the published value."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from mindcraft_jax.analysis.document import Plot
from mindcraft_jax.analysis.drawing import GREEN, GREY, INK, ORANGE, PAGE_INCHES, add_legend
from mindcraft_jax.analysis.findings import Entry, Findings
from mindcraft_jax.analysis.names import task_title
from mindcraft_jax.analysis.score_tables import published_score
from mindcraft_jax.metrics.baselines import BASELINES
from mindcraft_jax.metrics.intervals import Interval
from mindcraft_jax.metrics.published import HUMAN
from mindcraft_jax.metrics.tables import number

_LONGEST_LABEL_IN_THREE_COLUMNS = 20
_POINTER = {"marker": "v", "linestyle": "", "markeredgecolor": INK, "markeredgewidth": 0.8, "markersize": 5}
_MARKS: dict[str, tuple[float, dict]] = {
    "95% over games": (0, {"color": INK, "linewidth": 1.1, "marker": "|", "markersize": 5}),
    "95% over seeds": (0.24, {"color": INK, "linewidth": 2.5, "solid_capstyle": "butt"}),
    "Published": (-0.4, {**_POINTER, "color": ORANGE}),
    "Published, not comparable": (-0.4, {**_POINTER, "color": "white"}),
}
"""Each mark's distance below the middle of its bar, and its look."""
_MODEL = "#7aa7d6"  # light enough for the marks to show


class _Bar(NamedTuple):
    label: str
    value: float
    colour: str
    marks: Mapping[str, Interval | Sequence[float] | None]
    """Where each of `_MARKS` is drawn, if it is."""


def figure_5(findings: Findings) -> Plot:
    bars = {task: list(_bars(findings, task)) for task in findings.featured}
    longest = max(len(bar.label) for some in bars.values() for bar in some)
    columns = min(len(bars), 3 if longest <= _LONGEST_LABEL_IN_THREE_COLUMNS else 1)
    rows = -(-len(bars) // columns)
    return Plot(
        "figure5",
        "Figure 5. Models and baselines",
        "A baseline that lies inside a model's interval over games has not clearly been beaten.",
        (PAGE_INCHES, 0.7 + rows * (0.9 + 0.33 * max(map(len, bars.values())))),
        lambda figure: _draw(figure, bars, rows, columns),
    )


def _bars(findings: Findings, task: str) -> Iterator[_Bar]:
    # Protocols ask different questions, so each set of baselines follows the models that it belongs to.
    groups: dict[tuple, list[Entry]] = defaultdict(list)
    for entry in findings.entries:
        if task in entry.scores:
            groups[tuple(map(entry.scores[task]["baselines"].get, BASELINES))].append(entry)
    for baselines, entries in groups.items():
        for entry in entries:
            scores, paper = entry.scores[task], published_score(entry, task, findings.split)
            marks = {"95% over games": scores["game_interval"], "95% over seeds": scores["seed_interval"]}
            marks[_published_mark(findings.comparable(entry))] = paper and paper[:1]
            yield _Bar(entry.label, scores["weighted_f1"], _MODEL, marks)
        for (name, title), value in zip(BASELINES.items(), baselines, strict=True):
            if value is not None and name != "human":
                yield _Bar(title, value, GREY, {})
            elif value is not None:
                # The authors score one player against the other, where this baseline scores both ways.
                yield _Bar(
                    title, value, GREEN, {_published_mark(False): [HUMAN[task]]} if task in HUMAN else {}
                )


def _published_mark(comparable: bool) -> str:
    return "Published" if comparable else "Published, not comparable"


def _draw(figure: Figure, bars: Mapping[str, Sequence[_Bar]], rows: int, columns: int) -> None:
    for at, (task, some) in enumerate(bars.items(), 1):
        _draw_panel(figure.add_subplot(rows, columns, at, title=task_title(task)), some)
    used = {name for some in bars.values() for bar in some for name, places in bar.marks.items() if places}
    legend: list[tuple[Artist, str]] = [(Patch(color=_MODEL), "Model"), (Patch(color=GREY), "Baseline")]
    add_legend(
        figure, legend + [(Line2D([], [], **_MARKS[name][1]), name) for name in _MARKS if name in used]
    )


def _draw_panel(axes: Axes, bars: Sequence[_Bar]) -> None:
    labels, values, colours, _ = zip(*bars, strict=True)
    axes.barh(range(len(bars)), values, 0.68, color=colours)
    for row, bar in enumerate(bars):
        marks = {name: places for name, places in bar.marks.items() if places}
        for name, places in marks.items():
            shift, look = _MARKS[name]
            axes.plot(places, [row + shift] * len(places), **look)
        end = min(max([bar.value, *(places[1] for places in marks.values() if len(places) > 1)]), 1)
        axes.text(end + 0.035, row, number(bar.value), va="center", size=9)
    axes.set_yticks(range(len(bars)), labels)
    axes.set(xlim=(0, 1), ylim=(len(bars) - 0.4, -0.7), xlabel="Weighted F1")
    axes.set_xticks([0, 0.25, 0.5, 0.75, 1], ["0", "0.25", "0.5", "0.75", "1"])
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")
