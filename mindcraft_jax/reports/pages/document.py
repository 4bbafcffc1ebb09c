"""What a command has to show, and the names that readers see, in no particular format."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.figure import Figure

from mindcraft_jax.game.formats.fields import printable
from mindcraft_jax.tasks.registry import find_task
from mindcraft_jax.tasks.tables import number, span


def task_title(task: str) -> str:
    return find_task(task).title


def plain(name: str) -> str:
    """`RED_WOOL` as `red wool`."""
    return (name.lower() if name.isupper() else name).replace("_", " ")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


@dataclass(frozen=True)
class Column:
    """Cells hold values; `show` gives the text that people read. Without it they are text already."""

    title: str
    show: Callable[[Any], str] | None = None

    def text(self, value: Any) -> str:
        if value is None:
            return "-"
        return self.show(value) if self.show else printable(value)


def count_column(title: str) -> Column:
    return Column(title, "{:,.0f}".format)


def score_column(title: str) -> Column:
    return Column(title, number)


def p_column(title: str = "p") -> Column:
    return Column(title, lambda p_value: "< 0.001" if p_value < 0.001 else number(p_value))


def interval_column(title: str = "95% over games") -> Column:
    return Column(title, span)


@dataclass(frozen=True)
class Table:
    name: str
    """The stem of its files."""
    title: str
    caption: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[Any]]
    folded: bool = False
    """Detail that the page shows on request, and the terminal does not."""

    def shown(self) -> tuple[list[Column], list[list[str]]]:
        """The columns that hold anything, and the text of their cells."""
        kept = [at for at in range(len(self.columns)) if any(row[at] is not None for row in self.rows)]
        cells = [[self.columns[at].text(row[at]) for at in kept] for row in self.rows]
        return [self.columns[at] for at in kept], cells


@dataclass(frozen=True)
class Plot:
    name: str
    title: str
    caption: str
    inches: tuple[float, float]
    draw: Callable[[Figure], None]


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
    """The game viewer's JSON, and its JPEG sprite sheets by element id."""

    caption: str
    data: dict[str, Any]
    sheets: dict[str, bytes]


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

    @property
    def parts(self) -> list[Part]:
        return [part for section in self.sections.values() for part in section]
