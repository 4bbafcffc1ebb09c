"""The list of questions, which the page shows, filters and offers as a CSV file."""

from collections.abc import Mapping, Sequence
from typing import Any

from mindcraft_jax.reports.pages.table_formats import origin_columns
from mindcraft_jax.tasks.formatting import Column, Table, csv_text, score_column
from mindcraft_jax.tasks.tables import TASK

Json = Mapping[str, Any]


def question_table(name: str, data: Json) -> Table:
    """Lists every answered question of the viewer's `data`, with three columns for each model."""
    models = [model["name"] for model in data["models"]]
    columns = [Column("Game"), Column("Second", str), TASK, Column("Answer")]
    # The page shows a model's group of columns while that model is chosen.
    columns += [
        Column(f"{model}: {part}", group=model) for model in models for part in ("predicted", "right")
    ]
    columns += [score_column(f"{model}: confidence", model) for model in models]
    columns += [Column("About"), Column("Wording"), Column("View", str), Column("Players")]
    rows = [
        _row(game, question, data["tasks"][question["task"]], models)
        for game in data["games"]
        for question in game["questions"]
        if question["answer"] is not None
    ]
    return Table(name, "Questions", "", columns, rows)


def list_data(table: Table, simulated: bool, warnings: Sequence[str]) -> Json:
    """Returns each cell both as the page shows it and as a CSV file holds it, so a script only picks some."""

    def field(value: Any) -> str:
        return "" if value in (None, "") else csv_text([[value]]).rstrip("\n")

    origin = origin_columns(simulated, warnings)
    return {
        "file": f"{table.name}-filtered.csv",
        "columns": [
            {"title": one.title, "field": field(one.title), "model": one.group, "number": bool(one.show)}
            for one in table.columns
        ],
        "texts": [list(map(Column.text, table.columns, row)) for row in table.rows],
        "fields": [list(map(field, row)) for row in table.rows],
        "origin": [csv_text([origin]), csv_text([origin.values()])],
    }


def _row(game: Json, question: Json, task: Json, models: Sequence[str]) -> list[Any]:
    card = game["popups"][question["popup"]]["kinds"][question["kind"]] if "kind" in question else {}
    about = game["chat"][question["line"]]["text"] if "line" in question else card.get("material")
    made = dict(zip((model["name"] for model in task["models"]), question["guesses"], strict=True))
    guesses = [made.get(model) for model in models]
    return [
        *(game["name"], question["second"], task["title"], _in_words(question["answer"])),
        *(cell for guess in guesses for cell in _verdict(guess)),
        *(guess and guess["confidence"] and guess["confidence"] / 10_000 for guess in guesses),
        *(about, question["about"], question["view"]),
        {True: "agree", False: "differ", None: None}[card.get("agree")],
    ]


def _verdict(guess: Json | None) -> tuple[str | None, str | None]:
    return (_in_words(guess["predicted"]), "yes" if guess["right"] else "no") if guess else (None, None)


def _in_words(answer: Any) -> str | None:
    return " ".join(answer) if isinstance(answer, tuple | list) else answer
