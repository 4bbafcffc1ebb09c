"""Learning curves: a line for each seed and fold."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from mindcraft_jax.analysis.document import LeftOut, Part, Plot
from mindcraft_jax.analysis.drawing import INK, PAGE_INCHES, add_legend
from mindcraft_jax.analysis.findings import Entry
from mindcraft_jax.analysis.names import task_title
from mindcraft_jax.training.metrics_log import read_metrics

_TITLE = "Learning curves"
_LOSS, _F1 = "Training loss", "Validation F1"


class Curve(NamedTuple):
    label: str
    by_epoch: Mapping[int, float]
    kept_epoch: int | None


Panels = Mapping[tuple[str, str], Sequence[Curve]]
"""By measure and title."""


def learning_curves(entries: Sequence[Entry]) -> Part:
    panels = curve_panels(entries)
    if not panels:
        return LeftOut(_TITLE, "No training was logged in this folder.")
    columns = len(panels) if len(panels) <= 4 else 3
    rows = -(-len(panels) // columns)
    caption = (
        "One line for each seed and fold. A dot marks the epoch whose weights were kept; the validation "
        "games chose it, so its score there is optimistic."
    )
    inches = (PAGE_INCHES, 0.7 + 2.5 * rows)
    return Plot(
        "learning-curves", _TITLE, caption, inches, lambda figure: _draw(figure, panels, rows, columns)
    )


def curve_panels(entries: Sequence[Entry]) -> Panels:
    panels = defaultdict(list)
    for entry in entries:
        for run in entry.runs:
            lines, kept = read_metrics(run), (run.finished() or {}).get("best_epoch")
            for panel, key in _measures(run.record.config.task):
                if by_epoch := {line["epoch"]: line[key] for line in lines if line.get(key) is not None}:
                    panels[panel].append(Curve(entry.label, by_epoch, kept))
    return dict(sorted(panels.items(), key=lambda item: item[0][0] != _LOSS))


def _measures(tasks: Sequence[str]) -> Iterator[tuple[tuple[str, str], str]]:
    yield (_LOSS, task_title(tasks[0]) if len(tasks) == 1 else "Loss over all questions"), "loss"
    for task in tasks:
        yield (_F1, task_title(task)), f"validation_f1/{task}"


def _draw(figure: Figure, panels: Panels, rows: int, columns: int) -> None:
    labels = list(dict.fromkeys(curve.label for curves in panels.values() for curve in curves))
    looks: dict[str, dict] = {
        label: {"color": colormaps["tab10"](at % 10), "linestyle": ("-", "--", ":", "-.")[at // 10 % 4]}
        for at, label in enumerate(labels)
    }
    for at, ((measure, title), curves) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(rows, columns, at, title=title, xlabel="Epoch", ylabel=measure)
        weight: dict = {"alpha": 0.55, "linewidth": 0.8} if len(curves) > 6 else {"linewidth": 1.5}
        for label, by_epoch, kept in curves:
            marker = "." if len(by_epoch) == 1 else ""
            axes.plot(list(by_epoch), list(by_epoch.values()), marker=marker, **weight, **looks[label])
            if kept and kept in by_epoch:
                axes.plot(kept, by_epoch[kept], "o", color=looks[label]["color"], ms=6, mec="white", zorder=3)
        axes.set_ylim(0, 1 if measure == _F1 else 1.05 * axes.get_ylim()[1])
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        axes.grid(axis="y")
    legend: list[tuple[Artist, str]] = [(Line2D([], [], **look), label) for label, look in looks.items()]
    add_legend(figure, [*legend, (Line2D([], [], color=INK, marker="o", ms=4, linestyle=""), "Kept epoch")])
