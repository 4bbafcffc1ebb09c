"""What a command has to show, and the names that readers see, in no particular format."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mindcraft_jax.tasks.formatting import Table

Look = dict[str, Any]
"""The colour, marker and dashes of a line, as Matplotlib's keywords."""


def plain(name: str) -> str:
    """Spells `RED_WOOL` as `red wool`."""
    return (name.lower() if name.isupper() else name).replace("_", " ")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: Sequence[str]) -> str:
    """Joins names as in "a, b and c"."""
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))


def titled(title: str, simulated: bool) -> str:
    return f"{title} (simulated games)" if simulated else title


class Panel(NamedTuple):
    """One part of a figure, as wide as a paper's column."""

    title: str
    draw: Callable[..., None]
    """It is given an Axes for each of `heights`."""
    heights: Sequence[float] = (1.3,)
    """In inches, without labels."""


@dataclass(frozen=True)
class Plot:
    """A figure. Its panels are laid out once for the page, and again for a phone and for a paper."""

    name: str
    title: str
    caption: str
    panels: Sequence[Panel]
    legend: Mapping[str, Look] = field(default_factory=dict)
    note: str = ""
    """Drawn in the figure, with what the legend cannot say."""
    wide: bool = False
    """Whether a panel needs both of a paper's columns."""


@dataclass(frozen=True)
class LeftOut:
    title: str
    reason: str

    def __str__(self) -> str:
        return f"Left out: {self.title}. {self.reason}"


@dataclass(frozen=True)
class Headline:
    title: str
    value: str
    detail: str
    beside: Sequence[tuple[str, str]] = ()


@dataclass(frozen=True)
class Viewer:
    """The game viewer's JSON, its JPEG sprite sheets by element id, and its list of questions."""

    caption: str
    data: dict[str, Any]
    sheets: dict[str, bytes]
    questions: Table


Part = Table | Plot | LeftOut | Viewer


@dataclass(frozen=True)
class Document:
    name: str
    """The stem of its page."""
    title: str
    facts: Sequence[tuple[str, str]]
    simulated: bool
    sections: dict[str, list[Part]]
    headlines: Sequence[Headline] = ()
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    """What must be read before any number."""
    verdicts: Sequence[str] = ()
    """Which of the things compared is better. The page opens with them."""

    @property
    def parts(self) -> list[Part]:
        return [part for section in self.sections.values() for part in section]
