"""A table as LaTeX for a two-column paper, always in 8-point type.

A table takes one column if it fits, and otherwise both. Long text wraps. If it is still too wide, its columns
are split into blocks that each repeat the rows' labels, and if it is too long, it continues in another float.
Lengths are in points, for an ACL paper's widths and the height of LaTeX's own article class.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from mindcraft_jax.game.formats.fields import printable
from mindcraft_jax.reports.pages.document import titled
from mindcraft_jax.tasks.formatting import Column, Table

_ONE_COLUMN, _BOTH_COLUMNS, _PAGE_HEIGHT = 218, 452, 500
_LINE, _GAP, _GROUP_GAP, _RULES = 10, 8, 3, 22
_CAPTION_SCALE = 1.4  # a caption's type against the table's
_TEXT_WIDTHS = (440, 360, 280, 220, 180, 150, 120, 100)
"""The widths at which text may wrap, in the order in which they are tried."""
_HEADING_WIDTH, _LONGEST_WORD = 70, 14
_FLOATS_AT_ONCE = 12  # LaTeX can hold only so many that wait for a page
_NEEDS = r"% Needs \usepackage[T1]{fontenc} and \usepackage{booktabs}."
# At most these in Computer Modern, which is wider than Times.
_CHARACTER_WIDTHS = {
    **dict.fromkeys("abcdeghknopquvxyz/?*", 4.75),
    **dict.fromkeys("0123456789aceogz/", 4.25),
    **dict.fromkeys("fjrstI()-", 3.4),
    **dict.fromkeys(" il.,:;'![]", 2.85),
    **dict.fromkeys("MWÆæ©®", 9.5),
}
_OTHER_CHARACTER = 7.1
_ESCAPES = {
    **{char: f"\\{char}" for char in "&%$#_{}"},
    # Brackets and stars would be read as arguments of the line break before them.
    **{char: f"{{{char}}}" for char in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\textquotedbl{}",
}


class _Block(NamedTuple):
    """What one `tabular` shows."""

    columns: Sequence[Column]
    rows: Sequence[Sequence[str]]
    widths: Sequence[float]


def latex_files(table: Table, simulated: bool, warnings: Sequence[str] = ()) -> dict[str, str]:
    """Returns the table's files by name: a float with its caption, and the bare `tabular`.

    Warnings are printed under the `tabular` in both. A table of several pages has a bare file for each.
    """
    (columns, rows), labels = table.shown(), table.label_count()
    narrow = _fitted(columns, rows, _ONE_COLUMN)
    width, kind = (_ONE_COLUMN, "table") if narrow else (_BOTH_COLUMNS, "table*")
    title = titled(re.sub(r"^Table \d+\. ", "", table.title), simulated)  # LaTeX numbers its own
    caption = f"{title}{'.' * ('?' not in title[-1:])} {table.caption}"
    note = " ".join(["Simulated games."] * simulated + list(warnings))
    caption, note = (re.sub(r"`([^`]+)`", r"\1", text) for text in (caption, note))
    taken = _CAPTION_SCALE * _lines(caption, width / _CAPTION_SCALE) + _lines(note, width)
    blocks = [narrow] if narrow else list(_blocks(columns, rows, labels))

    files, floats = {}, []
    for number, page in enumerate(_pages(blocks, _PAGE_HEIGHT - _LINE * taken), 1):
        body = "\n".join(
            [
                r"\begingroup\centering\fontsize{8}{10}\selectfont\setlength{\tabcolsep}{4pt}",
                "\\par\\medskip\n".join(_tabular(block, grouped=labels > 1) for block in page) + r"\par",
                *([rf"\smallskip{{\raggedright {_breakable(note)}\par}}"] if note else []),
                r"\endgroup",
            ]
        )
        name = f"{table.name}.tabular{number if number > 1 else ''}.tex"
        files[name] = f"{_NEEDS} Put it in a {kind} environment.\n{body}\n"
        if number == 1:
            heading = rf"\caption{{{_breakable(caption)}}}\label{{tab:{table.name}}}"
        else:
            heading = rf"\caption{{{_breakable(title)}, continued.}}"
        floats += [rf"\begin{{{kind}}}[tp]", body, heading, rf"\end{{{kind}}}"]
        floats += [r"\clearpage"] * (number % _FLOATS_AT_ONCE == 0)
    return {f"{table.name}.tex": "\n".join([_NEEDS, *floats, ""]), **files}


def _fitted(columns: Sequence[Column], rows: Sequence[Sequence[str]], room: float) -> _Block | None:
    """Wraps the text as little as it takes to fit `room`. Returns None if that is not enough."""
    sizes = []
    for at, column in enumerate(columns):
        cells = {row[at] for row in rows}
        whole = max(map(_width, cells))
        unbroken = [*_pieces(column.title), *(piece for cell in cells for piece in _pieces(cell))]
        heading = min(_width(column.title) / 2, _HEADING_WIDTH)
        sizes.append((max(heading, *(_width(piece.strip()) for piece in unbroken)), whole, column.show))
    for limit in _TEXT_WIDTHS:
        widths = [max(least, whole if is_number else min(whole, limit)) for least, whole, is_number in sizes]
        if sum(widths) + _GAP * (len(widths) - 1) <= room:
            return _Block(columns, rows, widths)
    return _Block(columns, rows, [(room - _GAP) / 2] * len(columns)) if len(columns) <= 2 else None


def _blocks(columns: Sequence[Column], rows: Sequence[Sequence[str]], labels: int) -> Iterator[_Block]:
    """Splits the columns until each block fits: between two groups if there are any, and else in half."""
    if block := _fitted(columns, rows, _BOTH_COLUMNS):
        yield block
        return
    labels = min(labels, len(columns) - 2)
    borders = [at for at in range(labels + 1, len(columns)) if columns[at].group != columns[at - 1].group]
    fitting = [at for at in borders if _fitted(columns[:at], rows, _BOTH_COLUMNS)]
    cut = max(fitting) if fitting else min(borders, default=(labels + len(columns)) // 2)
    for values in (range(labels, cut), range(cut, len(columns))):
        yield from _blocks(*_part(columns, rows, labels, values))


def _part(
    columns: Sequence[Column], rows: Sequence[Sequence[str]], labels: int, values: range
) -> tuple[list[Column], Sequence[Sequence[str]], int]:
    """Returns some of the columns with the labels, the rows that they fill, and the number of labels."""
    filled = [row for row in rows if any(row[at] != "-" for at in values)]
    if all(columns[at].group == "baselines" for at in values):
        by_task = list(dict.fromkeys((row[0], *(row[at] for at in values)) for row in filled))
        if len(by_task) == len({row[0] for row in filled}):  # all of a task's models share them
            return [columns[at] for at in (0, *values)], by_task, 1
    kept = [*range(labels), *values]
    return [columns[at] for at in kept], [[row[at] for at in kept] for row in filled], labels


def _pages(blocks: Sequence[_Block], room: float) -> list[list[_Block]]:
    """Fills one page after another. A block is cut only if no page can hold it."""
    pages: list[list[_Block]] = [[]]
    left = room
    for block in blocks:
        heading = _RULES + _height([column.title for column in block.columns], block.widths)
        heights = [
            _height(row, block.widths) + _GROUP_GAP * (row[0] != block.rows[at - 1][0])
            for at, row in enumerate(block.rows)
        ]
        whole = heading + sum(heights)
        rows: list[Sequence[str]] = []
        for row, height in zip(block.rows, heights, strict=True):
            needed = height if rows else whole if whole <= room else heading + height
            if needed > left and pages[-1]:
                pages.append([])
                left, rows = room, []
            if not rows:
                pages[-1].append(block._replace(rows=rows))
                left -= heading
            rows.append(row)
            left -= height
    return pages


def _tabular(block: _Block, grouped: bool) -> str:
    """Writes one block. If it is `grouped`, rows with the same first label stand together under it."""

    def cell(text: str, column: Column, width: float, align: str) -> str:
        if _width(text) > width:
            ragged = r"\raggedleft" if column.show else r"\raggedright"
            return rf"\parbox[{align}]{{{width:.1f}pt}}{{{ragged}\strut {_breakable(text)}\strut}}"
        return re.sub(r"(^|\s)-(?=\d)", r"\1$-$", latex_text(text)) if column.show else latex_text(text)

    def row(texts: Sequence[str], align: str) -> str:
        cells = zip(texts, block.columns, block.widths, strict=True)
        return " & ".join(cell(*one, align) for one in cells) + r" \\"

    layout = "".join("r" if column.show else "l" for column in block.columns)
    lines = [rf"\begin{{tabular}}{{@{{}}{layout}@{{}}}}", r"\toprule"]
    lines += [row([column.title for column in block.columns], "b"), r"\midrule"]
    groups = [list(rows) for _, rows in groupby(block.rows, lambda texts: texts[0])]
    grouped = grouped and len(groups) < len(block.rows)
    for at, (first, *others) in enumerate(groups):
        lines += [rf"\addlinespace[{_GROUP_GAP}pt]"] * (grouped and at > 0)
        lines += [row(first, "t"), *(row(["", *one[1:]] if grouped else one, "t") for one in others)]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}"])


def latex_text(text: str) -> str:
    """Escapes text. pdfLaTeX stops at most characters beyond Latin-1, so those are given by code point."""
    escaped = "".join(_ESCAPES.get(char, char) for char in _spelled(text))
    return re.sub(r"([-,'])(?=\1)", r"\1{}", escaped)  # a pair of these would form a ligature


def _spelled(text: str) -> str:
    return "".join(char if char <= "\xff" else f"(U+{ord(char):04X})" for char in printable(text))


def _pieces(text: str) -> list[str]:
    """Cuts text where a line may end: after a space, and inside a long name such as a path."""
    pieces = []
    for word in re.findall(r"\S+ *| +", _spelled(text)):
        is_long = len(word.strip()) > _LONGEST_WORD
        pieces += re.findall(r"[A-Za-z0-9]{1,12}[^A-Za-z0-9]? *|.", word) if is_long else [word]
    return pieces


def _breakable(text: str) -> str:
    *pieces, last = [*map(latex_text, _pieces(text))] or [""]
    return "".join(piece if piece.endswith(" ") else rf"{piece}\allowbreak{{}}" for piece in pieces) + last


def _width(text: str) -> float:
    return sum(_CHARACTER_WIDTHS.get(char, _OTHER_CHARACTER) for char in _spelled(text))


def _lines(text: str, width: float) -> int:
    lines, used = 1, 0.0
    for piece in _pieces(text) if _width(text) > width else ():
        if used and used + _width(piece.rstrip()) > width:
            lines, used = lines + 1, 0.0
        used += _width(piece)
    return lines


def _height(texts: Sequence[str], widths: Sequence[float]) -> float:
    return _LINE * max(map(_lines, texts, widths))
