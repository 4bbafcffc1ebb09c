"""What a command has to show, and the names that readers see, in no particular format."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.figure import Figure

from mindcraft_jax.tasks.formatting import Column as Column
from mindcraft_jax.tasks.formatting import Table as Table
from mindcraft_jax.tasks.formatting import count_column as count_column
from mindcraft_jax.tasks.formatting import interval_column as interval_column
from mindcraft_jax.tasks.formatting import p_column as p_column
from mindcraft_jax.tasks.formatting import score_column as score_column
from mindcraft_jax.tasks.tables import task_title as task_title


def plain(name: str) -> str:
    """`RED_WOOL` as `red wool`."""
    return (name.lower() if name.isupper() else name).replace("_", " ")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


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
