"""The look that every figure shares, and a figure as files."""

import io
import re
from collections.abc import Iterable, Mapping
from itertools import cycle
from typing import NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mindcraft_jax.reports.pages.document import Look, Plot

BLUE, ORANGE, RED, GREEN, GREY, INK = "#3572b0", "#e8963c", "#b3261e", "#7dbfa3", "#c3c9d1", "#1c2430"
COLUMN_INCHES, BOTH_COLUMNS_INCHES = 3.03, 6.29
"""The widths in an ACL paper. Most other two-column styles are a little wider."""
LINE_INCHES = 0.12
_TALLEST_INCHES = 7.0  # leaves room for a caption on the page of LaTeX's own article class
_AXIS_INCHES = 0.5  # for a panel's ticks, its label and the space around it
_PANELS_ACROSS_THE_PAGE = 3
_DOTS_AN_INCH = 240
_CHARACTERS_AN_INCH, _KEY_CHARACTERS, _TITLE_CHARACTERS_AN_INCH = 17, 9, 11

# Grey, green and red are kept for baselines and verdicts.
_MODEL_COLOURS = (BLUE, ORANGE, "#7a3fb0", "#17a2b8", "#8c564b", "#d45fb0", "#8f9a1c")
# The three lengths share no factor, so no two of 72 models have the same marker and dashes.
_MARKERS = "os^DvPX*<"
_DASHES = ((), (4, 1.5), (1, 1), (5, 1, 1, 1), (8, 2), (2.5, 2.5), (4, 1, 1, 1, 1, 1), (1, 3))
_STYLE = {
    "font.size": 7,
    "text.color": INK,
    "text.parse_math": False,  # a name may hold dollar signs
    "axes.titlesize": 7.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "grid.color": "#e6e9ee",
    "lines.linewidth": 1.1,
    "lines.markersize": 3.5,
    "figure.constrained_layout.wspace": 0.05,
    "legend.frameon": False,
    "legend.handlelength": 3,
    "legend.columnspacing": 1,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
}


class Picture(NamedTuple):
    png: bytes
    inches: float


class Rendered(NamedTuple):
    page: Picture
    phone: Picture
    pdf: bytes


def model_looks(names: Iterable[str]) -> dict[str, Look]:
    """Gives each model a colour, a marker and dashes, so that it can be told apart without colour too."""
    looks = zip(dict.fromkeys(names), cycle(_MODEL_COLOURS), cycle(_MARKERS), cycle(_DASHES))
    return {name: {"color": colour, "marker": mark, "dashes": dashes} for name, colour, mark, dashes in looks}


def with_baseline_looks(models: Mapping[str, Look], names: Iterable[str]) -> dict[str, Look]:
    """Returns the looks of `names`. Any that is not a model's is a baseline, and gets a thin grey line."""
    names = list(dict.fromkeys(names))
    thin = {"color": "#6b7480", "linewidth": 0.7, "markeredgewidth": 0.7, "markersize": 4}
    looks = zip((name for name in names if name not in models), cycle("x+|1243"), cycle(_DASHES[1:]))
    baselines = {name: {**thin, "marker": marker, "dashes": dashes} for name, marker, dashes in looks}
    return {name: models[name] for name in names if name in models} | baselines


def patch_look(colour: str, alpha: float = 1) -> Look:
    """Returns the legend's key for a bar or a band."""
    return {"color": colour, "alpha": alpha, "linewidth": 5, "solid_capstyle": "butt"}


def wrapped(text: str, characters: int) -> str:
    """Wraps text. A name with no spaces is broken after an underscore, a slash or a hyphen if it has any."""
    line = rf"(?m).{{1,{characters}}}(?:$| |(?<=[_/-]))|.{{{characters}}}"
    return "\n".join(part.strip() for part in re.findall(line, text))


def render(plot: Plot, simulated: bool) -> Rendered:
    """Draws the panels side by side for the page, and one above another for a phone and a paper.

    A PDF that would be too tall for one column takes both. The user's Matplotlib settings play no part.
    """
    width = BOTH_COLUMNS_INCHES if plot.wide else COLUMN_INCHES
    across = 1 if plot.wide else min(len(plot.panels), _PANELS_ACROSS_THE_PAGE)
    with matplotlib.style.context(["default", _STYLE]):
        paper = stacked = _figure(plot, width, 1, simulated)
        phone = _picture(stacked)
        page = _picture(_figure(plot, across * width, across, simulated)) if across > 1 else phone
        if across > 1 and stacked.get_figheight() > _TALLEST_INCHES:
            paper = _figure(plot, BOTH_COLUMNS_INCHES, 2, simulated)
        paper.savefig(pdf := io.BytesIO(), format="pdf", metadata={"CreationDate": None})
    return Rendered(page, phone, pdf.getvalue())


def _picture(figure: Figure) -> Picture:
    figure.savefig(png := io.BytesIO(), format="png")
    return Picture(png.getvalue(), figure.get_figwidth())


def _figure(plot: Plot, width: float, across: int, simulated: bool) -> Figure:
    figure = Figure((width, 1), layout="constrained", dpi=_DOTS_AN_INCH)
    rows = [plot.panels[at : at + across] for at in range(0, len(plot.panels), across)]
    heights = np.array([np.max([panel.heights for panel in row], 0) for row in rows])
    grid = figure.add_gridspec(heights.size, across, height_ratios=heights.ravel())
    labels = _add_legend(figure, plot.legend, plot.note) + 2 * LINE_INCHES * simulated
    for at, row in enumerate(rows):
        titles = [wrapped(panel.title, int(width / across * _TITLE_CHARACTERS_AN_INCH)) for panel in row]
        labels += _AXIS_INCHES + LINE_INCHES * max(len(title.splitlines()) for title in titles)
        for column, (panel, title) in enumerate(zip(row, titles, strict=True)):
            count = len(panel.heights)
            axes = [figure.add_subplot(grid[count * at + part, column]) for part in range(count)]
            axes[0].set_title(title)
            panel.draw(*axes)
    figure.set_figheight(heights.sum() + labels)
    if simulated:
        figure.suptitle("Simulated games", x=0.99, ha="right", color=RED, fontsize="medium", weight="bold")
    return figure


def _add_legend(figure: Figure, legend: Mapping[str, Look], note: str) -> float:
    """Adds the note and the legend under the panels, in as many columns as fit. Returns their height."""
    if not (legend or note):
        return 0
    room = int(figure.get_figwidth() * _CHARACTERS_AN_INCH)
    labels = [wrapped(label, min(room - _KEY_CHARACTERS, 42)) for label in legend]
    widest = max((len(line) for label in labels for line in label.splitlines()), default=0)
    columns = min(room // (widest + _KEY_CHARACTERS), len(labels) or 1)
    keys = [Line2D([], [], **look) for look in legend.values()]
    drawn = figure.legend(keys, labels, loc="outside lower center", ncols=columns, title=wrapped(note, room))
    return drawn.get_window_extent().height / figure.dpi + 0.1
