"""Reads the teams' page without writing it."""

from mindcraft_jax import ReadOptions
from mindcraft_jax.lab.teams.comparison import teams_document
from mindcraft_jax.tasks.formatting import Table

SMALL = {"video": False, "plans": "authors", "complexity": (2, 2)}


class Page:
    def __init__(self, *folders):
        self.document = teams_document(folders, ReadOptions())
        self.verdict = " ".join(self.document.verdicts)
        self.tables = {
            part.name: [dict(zip((one.title for one in part.columns), row, strict=True)) for row in part.rows]
            for part in self.document.parts
            if isinstance(part, Table)
        }

    def rows(self, table, **cells):
        return [row for row in self.tables[table] if cells.items() <= row.items()]

    def row(self, table, **cells):
        (row,) = self.rows(table, **cells)
        return row
