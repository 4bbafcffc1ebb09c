"""A table's description, from which the terminal, the page, the CSV and the LaTeX are all made."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from mindcraft_jax.game.formats.fields import printable

_FORMULA = re.compile(r'(?:^|(?<=;))(?=[\s"]*[=+\-@])')  # some spreadsheets also start a cell at a semicolon


def number(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def span(interval: Sequence[float] | None) -> str:
    return "-" if interval is None else f"{interval[0]:.3f} to {interval[1]:.3f}"


def align(rows: Sequence[Sequence[object]]) -> str:
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    lines = (
        "  ".join(str(cell).ljust(width) for cell, width in zip(row, widths, strict=True)) for row in rows
    )
    return "\n".join(line.rstrip() for line in lines)


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """Writes rows as CSV. None is an empty cell, and text stays text in a spreadsheet and in a terminal."""

    def cell(value: object) -> object:
        return _FORMULA.sub("'", printable(value)) if isinstance(value, str) else value

    file = io.StringIO()
    csv.writer(file, lineterminator="\n").writerows(map(cell, row) for row in rows)
    return file.getvalue()


@dataclass(frozen=True)
class Column:
    """A column of values. `show` turns one into text, and without it they are text already."""

    title: str
    show: Callable[[Any], str] | None = None
    group: str = ""
    """Columns of one group stay together when a table is split."""

    def text(self, value: Any) -> str:
        if value is None:
            return "-"
        return self.show(value) if self.show else printable(value)


Cells = Mapping[Column, Any]
"""One row of a table."""


def rows_text(rows: Sequence[Cells], always: Collection[Column] = ()) -> str:
    """Aligns rows for the terminal. A column that is empty throughout is left out, unless `always` has it."""
    columns = [
        column
        for column in dict.fromkeys(column for row in rows for column in row)
        if column in always or any(row.get(column) not in (None, "") for row in rows)
    ]
    cells = ([column.text(row.get(column)) for column in columns] for row in rows)
    return align([[column.title for column in columns], *cells])


def count_column(title: str) -> Column:
    return Column(title, "{:,.0f}".format)


def score_column(title: str, group: str = "") -> Column:
    return Column(title, number, group)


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
    """It goes into a paper as it is, so it does not speak of the page."""
    columns: Sequence[Column]
    """Those that name a row come first, and then the result, which a phone shows without scrolling."""
    rows: Sequence[Sequence[Any]]
    folded: bool = False
    """Detail that the page shows on request, and the terminal does not."""
    labels: int | None = None
    """How many columns name a row. The default is the leading columns of text."""

    @classmethod
    def of(cls, name: str, title: str, caption: str, rows: Sequence[Cells], **options: Any) -> "Table":
        """Makes a table that has every column of any of the rows."""
        columns = list(dict.fromkeys(column for row in rows for column in row))
        return cls(name, title, caption, columns, [list(map(row.get, columns)) for row in rows], **options)

    def shown(self) -> tuple[list[Column], list[list[str]]]:
        """Returns the columns that hold anything, and the text of their cells."""
        kept = [at for at in range(len(self.columns)) if any(row[at] is not None for row in self.rows)]
        cells = [[self.columns[at].text(row[at]) for at in kept] for row in self.rows]
        return [self.columns[at] for at in kept], cells

    def label_count(self) -> int:
        """Counts the shown columns that name a row. There is at least one."""
        text = takewhile(lambda column: not column.show, self.shown()[0][:-1])
        return self.labels or max(len(list(text)), 1)
