"""A table as plain text, CSV and LaTeX. Whatever a cell holds stays text in each."""

import csv
import io
import re
import textwrap
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import Any

from mindcraft_jax.game.formats.fields import printable
from mindcraft_jax.reports.pages.document import Column, Table
from mindcraft_jax.tasks.formatting import align, span

_FORMULA_STARTS = tuple("=+-@")
_ROWS_A_PAGE = 40
_TITLE_WIDTH = 13
_LATEX = {
    **{char: f"\\{char}" for char in "&%$#_{}"},
    # Brackets and stars would be read as arguments of the line break before them; the rest form ligatures.
    **{char: f"{{{char}}}" for char in "[]*-,"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\textquotedbl{}",
}


def to_text(table: Table, simulated: bool) -> str:
    columns, cells = table.shown()
    titles = [textwrap.wrap(column.title, _TITLE_WIDTH) for column in columns]
    rows = [*zip_longest(*titles, fillvalue=""), *cells]
    return "\n".join([titled(table.title, simulated), align(rows), textwrap.fill(table.caption, 110)])


def titled(title: str, simulated: bool) -> str:
    return f"{title} (simulated games)" if simulated else title


def to_csv(table: Table, simulated: bool, warnings: Sequence[str] = ()) -> str:
    """Numbers are not rounded, and an interval takes two columns. Any warnings stand in every row."""
    warned = _csv_cells(Column(""), " ".join(warnings)) if warnings else []
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(
        [
            *(title for column in table.columns for title in _csv_titles(column)),
            "Simulated",
            *["Warnings"] * len(warned),
        ]
    )
    for row in table.rows:
        cells = (cell for pair in zip(table.columns, row, strict=True) for cell in _csv_cells(*pair))
        writer.writerow([*cells, "yes" if simulated else "no", *warned])
    return text.getvalue()


def _csv_titles(column: Column) -> list[str]:
    return [f"{column.title} low", f"{column.title} high"] if column.show is span else [column.title]


def _csv_cells(column: Column, value: Any) -> list[Any]:
    if column.show is span:
        return list(value or (None, None))
    if not isinstance(value, str):
        return [value]
    text = printable(value)
    # A spreadsheet would run it as a formula.
    return [f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text]


def to_latex(table: Table, simulated: bool, warnings: Sequence[str] = ()) -> str:
    columns, cells = table.shown()
    layout = "".join("r" if column.show else "l" for column in columns)
    title = re.sub(r"^Table \d+\. ", "", table.title)  # LaTeX numbers its own
    caption = latex_text(" ".join([f"{titled(title, simulated)}. {table.caption}", *warnings]))
    caption = rf"\caption{{{caption}}}\label{{tab:{table.name}}}"
    head = [r"\toprule", _latex_row(map(_latex_title, columns)), r"\midrule"]
    body = [*(_latex_row(map(latex_text, row)) for row in cells), r"\bottomrule"]
    if len(cells) > _ROWS_A_PAGE:
        opening = [
            rf"{{\scriptsize\setlength{{\tabcolsep}}{{3pt}}\begin{{longtable}}{{{layout}}}",
            rf"{caption}\\",
        ]
        lines = [*opening, *head, r"\endfirsthead", *head, r"\endhead", *body, r"\end{longtable}}"]
    else:
        shrink = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
        opening = [r"\begin{table}", r"\centering", caption, shrink, rf"\begin{{tabular}}{{{layout}}}"]
        lines = [*opening, *head, *body, r"\end{tabular}}", r"\end{table}"]
    return "\n".join(
        [r"% Needs \usepackage[T1]{fontenc} and \usepackage{booktabs,graphicx,longtable}.", *lines, ""]
    )


def _latex_row(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _latex_title(column: Column) -> str:
    lines = r"\\".join(map(latex_text, textwrap.wrap(column.title, _TITLE_WIDTH)))
    return rf"\shortstack[{'r' if column.show else 'l'}]{{{lines}}}"


def latex_text(text: str) -> str:
    """Characters beyond Latin-1 are given by code point, since pdfLaTeX stops at most of them."""
    return "".join(
        _LATEX.get(char, char) if char <= "\xff" else f"(U+{ord(char):04X})" for char in printable(text)
    )
