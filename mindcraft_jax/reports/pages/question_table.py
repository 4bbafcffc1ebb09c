"""The game viewer's list of questions as a table, for its CSV file."""

from typing import Any

from mindcraft_jax.reports.pages.document import Column, Table, Viewer

_TITLES = ("Game", "Second", "Task", "About", "Wording", "View", "Players", "Answer")


def question_table(viewer: Viewer) -> Table:
    """Every answered question, whatever the page's filters."""
    models = len(next(iter(viewer.data["tasks"].values()))["models"])
    names = ["Model"] if models == 1 else "AB"[:models]
    titles = [
        *_TITLES,
        *(f"{name}: {part}" for name in names for part in ("predicted", "right", "confidence")),
    ]
    rows = [
        _row(game, question)
        for game in viewer.data["games"]
        for question in game["questions"]
        if question["answer"] is not None
    ]
    return Table("questions", "Questions", "", list(map(Column, titles)), rows)


def _row(game: dict[str, Any], question: dict[str, Any]) -> list[Any]:
    card = game["popups"][question["popup"]]["kinds"][question["kind"]] if "kind" in question else {}
    about = game["chat"][question["line"]]["text"] if "line" in question else card.get("material")
    row = [game["name"], question["second"], question["task"], about, question["about"], question["view"]]
    row += [{True: "agree", False: "differ", None: None}[card.get("agree")], _in_words(question["answer"])]
    for guess in question["guesses"]:
        confidence = guess["confidence"] and guess["confidence"] / 10_000
        row += [_in_words(guess["predicted"]), "yes" if guess["right"] else "no", confidence]
    return row


def _in_words(answer: Any) -> str | None:
    return " ".join(answer) if isinstance(answer, tuple | list) else answer
