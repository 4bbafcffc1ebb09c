"""A table as plain text and as CSV."""

import textwrap
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

from mindcraft_jax.reports.pages.document import titled
from mindcraft_jax.tasks.formatting import Column, Table, align, csv_text, span

_TITLE_WIDTH = 13


def to_text(table: Table, simulated: bool) -> str:
    columns, cells = table.shown()
    titles = [textwrap.wrap(column.title, _TITLE_WIDTH) for column in columns]
    rows = [*zip_longest(*titles, fillvalue=""), *cells]
    return "\n".join([titled(table.title, simulated), align(rows), textwrap.fill(table.caption, 110)])


def to_csv(table: Table, simulated: bool, warnings: Sequence[str] = ()) -> str:
    """Writes the table's numbers unrounded. An interval takes two columns."""
    origin = origin_columns(simulated, warnings)
    titles = [title for column in table.columns for title in _titles(column)]
    rows = (
        [cell for pair in zip(table.columns, row, strict=True) for cell in _cells(*pair)]
        for row in table.rows
    )
    return csv_text([[*titles, *origin], *([*row, *origin.values()] for row in rows)])


def origin_columns(simulated: bool, warnings: Sequence[str]) -> dict[str, str]:
    """Returns the last columns of a CSV file, which are the same in every row."""
    return {"Simulated": "yes" if simulated else "no"} | (
        {"Warnings": " ".join(warnings)} if warnings else {}
    )


def _titles(column: Column) -> list[str]:
    return [f"{column.title} low", f"{column.title} high"] if column.show is span else [column.title]


def _cells(column: Column, value: Any) -> list[Any]:
    return list(value or (None, None)) if column.show is span else [value]
