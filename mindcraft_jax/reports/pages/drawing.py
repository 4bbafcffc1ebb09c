"""The look that every figure shares, and a figure as files."""

import io
import textwrap
from collections.abc import Iterator, Sequence
from itertools import accumulate, cycle

import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mindcraft_jax.reports.pages.document import Plot

BLUE, ORANGE, RED, GREEN, GREY, INK = "#3572b0", "#eda553", "#b3261e", "#7dbfa3", "#c3c9d1", "#1c2430"
PAGE_INCHES = 11.0
COLUMN_INCHES = 3.03
"""A column of an ACL paper. Most other two-column styles are a little wider."""
_TALLEST_INCHES, _SHRINK = 8.5, 0.7
_LABEL_CHARACTERS, _CROWDED_TICKS, _CROWDED_POINTS = 22, 20, 115
_DOTS_AN_INCH = 160
_CHARACTERS_AN_EM, _KEY_CHARACTERS = 1.78, 9

_STYLE = {
    "font.size": 9.5,
    "text.color": INK,
    "text.parse_math": False,  # a name may hold dollar signs
    "axes.titlesize": 10.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "grid.color": "#e6e9ee",
    "legend.frameon": False,
    "figure.constrained_layout.w_pad": 0.08,
    "figure.constrained_layout.h_pad": 0.06,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
}
_COLUMN_STYLE = {"font.size": 7, "axes.titlesize": 7.5, "figure.constrained_layout.w_pad": 0.03}


def model_colours() -> Iterator[str]:
    """Yields a colour for each model. Grey, green and red are kept for baselines and verdicts."""
    return cycle((BLUE, ORANGE, "#7a3fb0", "#17becf", "#8c564b", "#e377c2", "#bcbd22"))


def render(plot: Plot, simulated: bool) -> dict[str, bytes]:
    """The figure's files by suffix: a PNG as wide as the page, and a PDF that fits a paper's column.

    The user's own Matplotlib settings play no part.
    """
    png, pdf = io.BytesIO(), io.BytesIO()
    with matplotlib.style.context(["default", _STYLE]):
        _drawn(plot, plot.inches[0], simulated).savefig(png, format="png")
        with matplotlib.style.context(_COLUMN_STYLE):
            figure = _drawn(plot, COLUMN_INCHES, simulated)
            _stack_panels(figure)
            figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return {"png": png.getvalue(), "pdf": pdf.getvalue()}


def _drawn(plot: Plot, width: float, simulated: bool) -> Figure:
    figure = Figure((width, plot.inches[1]), layout="constrained", dpi=_DOTS_AN_INCH)
    plot.draw(figure)
    if simulated:
        figure.suptitle("Simulated games", x=0.995, ha="right", color=RED, fontsize="medium", weight="bold")
    return figure


def _stack_panels(figure: Figure) -> None:
    """Puts the panels one above another, each with its own labels."""
    if not (panels := figure.axes):
        return
    heights = [axes.get_position().height for axes in panels]
    grid = figure.add_gridspec(len(panels), height_ratios=heights)
    figure.set_figheight(min(0.4 + _SHRINK * figure.get_figheight() * sum(heights), _TALLEST_INCHES))
    for at, axes in enumerate(panels):
        axes.set_subplotspec(grid[at])
        _fit_labels(axes)


def _fit_labels(axes: Axes) -> None:
    axes.tick_params(labelleft=True)
    for text in axes.texts:
        text.set_fontsize(_SHRINK * float(text.get_fontsize()))
    labels = [label.get_text() for label in axes.get_yticklabels()]
    if len(labels) > _CROWDED_TICKS:
        axes.tick_params(labelsize=_CROWDED_POINTS / len(labels))
    elif max(map(len, labels), default=0) > _LABEL_CHARACTERS:
        axes.set_yticks(axes.get_yticks(), [textwrap.fill(label, _LABEL_CHARACTERS) for label in labels])


def add_legend(figure: Figure, entries: Sequence[tuple[Artist, str]]) -> None:
    """Adds a legend under the panels, in as many columns as there is room for."""
    room = int(figure.get_figwidth() * 72 / matplotlib.rcParams["font.size"] * _CHARACTERS_AN_EM)
    handles, labels = zip(*entries, strict=True)
    widths = sorted((len(label) + _KEY_CHARACTERS for label in labels), reverse=True)
    columns = sum(width <= room for width in accumulate(widths))
    wrapped = [textwrap.fill(label, room - _KEY_CHARACTERS) for label in labels]
    figure.legend(handles, wrapped, loc="outside lower center", ncols=max(columns, 1))
