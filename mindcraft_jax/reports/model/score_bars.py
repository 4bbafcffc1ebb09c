"""The paper's Figure 5: each model's score as a bar, beside the baselines."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba

from mindcraft_jax.reports.model.findings import Entry, Findings
from mindcraft_jax.reports.model.score_tables import published_score
from mindcraft_jax.reports.pages.document import Look, Panel, Plot
from mindcraft_jax.reports.pages.drawing import GREEN, GREY, INK, LINE_INCHES, patch_look, wrapped
from mindcraft_jax.tasks.formatting import number
from mindcraft_jax.tasks.published import HUMAN
from mindcraft_jax.tasks.scores import headline
from mindcraft_jax.tasks.tables import baseline_titles, seed_span, task_title

_LABEL_CHARACTERS, _LABEL_LINES = 26, 2
_BAR, _GAP = 0.11, 0.04  # inches
_SHADE = 0.6  # light enough for the marks to show
_POINTER = {"marker": "v", "linestyle": "", "markeredgecolor": INK, "markeredgewidth": 0.6}
_MARKS: dict[str, tuple[float, Look]] = {
    "95% over games": (0, {"color": INK, "linewidth": 0.8, "marker": "|"}),
    "95% over seeds": (0.04, {"color": INK, "linewidth": 1.6, "solid_capstyle": "butt"}),
    "Published": (-0.055, {**_POINTER, "color": INK}),
    "Published, not comparable": (-0.055, {**_POINTER, "color": "white"}),
}
"""Each mark's distance below the middle of its bar, and its look."""


class _Bar(NamedTuple):
    label: str
    value: float
    colour: str
    marks: Mapping[str, Sequence[float] | None]
    """Where each of `_MARKS` is drawn, if it is."""


def figure_5(findings: Findings) -> Plot:
    numbers = _numbers([entry.label for entry in findings.entries if entry.scores])
    bars = {task: list(_bars(findings, task, numbers)) for task in findings.models}
    panels = [
        Panel(
            task_title(task), partial(_draw, some, findings.axis_label(task)), [_heights(some).sum() + _GAP]
        )
        for task, some in bars.items()
    ]
    used = {name for some in bars.values() for bar in some for name, places in bar.marks.items() if places}
    legend = {
        f"{key} {name}": patch_look(findings.looks[name]["color"], _SHADE) for name, key in numbers.items()
    }
    legend |= {name: look for name, (_, look) in _MARKS.items() if name in used}
    caption = "A baseline that lies inside a model's interval over games has not clearly been beaten."
    legend["Baseline"] = patch_look(GREY, _SHADE)
    return Plot("figure5", "Figure 5. Models and baselines", caption, panels, legend)


def _numbers(names: Sequence[str]) -> dict[str, str]:
    """Numbers the models if a name is too long to stand beside its bar. The legend then has the names."""
    if all(len(wrapped(name, _LABEL_CHARACTERS).splitlines()) <= _LABEL_LINES for name in names):
        return {}
    return {name: f"({at})" for at, name in enumerate(dict.fromkeys(names), 1)}


def _bars(findings: Findings, task: str, numbers: Mapping[str, str]) -> Iterator[_Bar]:
    # Protocols ask different questions, so each set of baselines follows the models that it belongs to.
    groups: dict[str, list[Entry]] = defaultdict(list)
    for entry in findings.models[task]:
        groups[repr(entry.scores[task]["baselines"])].append(entry)
    for entries in groups.values():
        for entry in entries:
            scores, paper = entry.scores[task], published_score(entry, task, findings.split)
            marks = {"95% over games": scores["game_interval"], "95% over seeds": seed_span(task, scores)}
            marks[_published_mark(findings.comparable(entry))] = paper and paper[:1]
            label = numbers.get(entry.label, entry.label)
            yield _Bar(label, headline(task, scores), findings.looks[entry.label]["color"], marks)
        for name, title in baseline_titles([scores]).items():
            if (value := scores["baselines"][name]) is not None:
                # The authors score one player against the other, where this baseline scores both ways.
                marks = {_published_mark(False): [HUMAN[task]]} if name == "human" and task in HUMAN else {}
                yield _Bar(title, value, GREEN if name == "human" else GREY, marks)


def _published_mark(comparable: bool) -> str:
    return "Published" if comparable else "Published, not comparable"


def _labels(bars: Sequence[_Bar]) -> list[str]:
    return [wrapped(bar.label, _LABEL_CHARACTERS) for bar in bars]


def _heights(bars: Sequence[_Bar]) -> np.ndarray:
    """Gives each bar the inches that its label needs, so that no two labels meet."""
    return np.array([LINE_INCHES * len(label.splitlines()) + _GAP for label in _labels(bars)])


def _draw(bars: Sequence[_Bar], axis_label: str, axes: Axes) -> None:
    heights, values = _heights(bars), [bar.value for bar in bars]
    middles = heights.cumsum() - heights / 2
    axes.barh(middles, values, _BAR, color=[to_rgba(bar.colour, _SHADE) for bar in bars])
    for middle, bar in zip(middles, bars, strict=True):
        for name, places in bar.marks.items():
            shift, look = _MARKS[name]
            axes.plot(places or [], [middle + shift] * len(places or ()), **look)
    axes.set_yticks(middles, _labels(bars))
    numbers = axes.secondary_yaxis("right")
    numbers.set_yticks(middles, list(map(number, values)))
    numbers.spines[:].set_visible(False)
    for side in (axes, numbers):
        side.tick_params(axis="y", length=0)
    # A task from outside may have any scale.
    axes.set(xlabel=axis_label, xlim=(min(0, *values), max(1, *values)), ylim=(heights.sum(), -_GAP))
    axes.locator_params(axis="x", nbins=2)
    axes.grid(axis="x")
