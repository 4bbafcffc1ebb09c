"""Predictions from elsewhere, as scripts, spreadsheets and language models write them."""

import ast
import csv
import io
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mindcraft_jax.errors import MindCraftError, suggest
from mindcraft_jax.game.formats.fields import quoted
from mindcraft_jax.game.formats.textfiles import TextFile, json_items

_KEYS = {"id", "game", "predicted", "probabilities"}
"""An object with none of these is a map from id to answer."""
_DELIMITERS = ",;\t"
_NOT_A_LITERAL = (SyntaxError, ValueError, TypeError, RecursionError, MemoryError)


@dataclass(frozen=True)
class GivenAnswer:
    where: str
    """The file, and the line, item or key."""
    values: Mapping[str, Any]
    """By key or column. Empty ones are left out."""
    columns: Sequence[str] = ()
    """The header, if it is a row of a table."""

    @property
    def has_probabilities(self) -> bool:
        return "predicted" not in self.values or any(
            key.startswith("probabilities") and value for key, value in self.values.items()
        )

    @property
    def hindsight(self) -> bool:
        return str(self.values.get("hindsight")).lower() in ("true", "1", "1.0")

    @property
    def warnings(self) -> list[str]:
        """The warnings that `predict` gave. A table's cell holds their list as text."""
        given = self.values.get("warnings", [])
        with suppress(*_NOT_A_LITERAL):
            given = ast.literal_eval(given)
        return list(map(str, given)) if isinstance(given, list | tuple) else [str(given)]

    def probabilities(self, task: str, choices: Sequence[str]) -> dict[str, float]:
        """Returns a probability for each of `choices`, scaled so that their sum is 1."""
        by_spelling = {_spelling(choice): choice for choice in choices}
        weights = dict.fromkeys(choices, 0.0)
        for written, weight in self._weights(by_spelling).items():
            choice = written if written in weights else by_spelling.get(_spelling(written))
            if choice is None:
                raise MindCraftError(
                    f"{self.where}: {quoted(written)} is no answer to a {task} question. "
                    + suggest(_spelling(written), choices)
                )
            weights[choice] += self._number(weight, choice)
        if not (total := sum(weights.values())):
            raise MindCraftError(f"{self.where}: every probability is 0.")
        if math.isclose(total, 1, abs_tol=1e-6):  # a model's own, which then score exactly as they did there
            return weights
        return {choice: weight / total for choice, weight in weights.items()}

    def _weights(self, by_spelling: Mapping[str, str]) -> Mapping[str, Any]:
        if weights := self.values.get("probabilities"):
            return {str(answer): weight for answer, weight in self._by_answer(weights).items()}
        # `pandas.json_normalize` names its columns `probabilities.YES`.
        if columns := [key for key in self.values if key.startswith("probabilities.")]:
            self._check_columns(by_spelling, "probabilities.")
            return {key.removeprefix("probabilities."): self.values[key] for key in columns}
        if "predicted" in self.values:
            return {str(self.values["predicted"]): 1}
        if weights := {key: value for key, value in self.values.items() if _spelling(key) in by_spelling}:
            self._check_columns(by_spelling)
            return weights
        raise MindCraftError(f"{self.where}: give `predicted` (an answer) or `probabilities` (by answer).")

    def _check_columns(self, by_spelling: Mapping[str, str], prefix: str = "") -> None:
        """Refuses a table with no column for some answer, which would get a probability of 0 in every row."""
        named = {_spelling(column.removeprefix(prefix)) for column in self.columns}
        if lacking := [choice for spelling, choice in by_spelling.items() if named and spelling not in named]:
            raise MindCraftError(
                f"{self.where}: there is no column for the answer {prefix}{lacking[0]}. "
                "Give each answer one, even if it is empty."
            )

    def _by_answer(self, weights: Any) -> Mapping[Any, Any]:
        try:  # A table's cell holds the object as text, in JSON's quotes or in Python's.
            return dict((ast.literal_eval(weights) if isinstance(weights, str) else weights).items())
        except (AttributeError, *_NOT_A_LITERAL):
            raise MindCraftError(
                f"{self.where}: `probabilities` gives a number for each answer, not {quoted(weights)}."
            ) from None

    def _number(self, weight: Any, choice: str) -> float:
        text = str(weight).strip().replace(",", ".")
        try:
            number = float(text[:-1]) / 100 if text.endswith("%") else float(text)
        except ValueError:
            number = float(weight) if isinstance(weight, bool) else math.nan
        if not 0 <= number < math.inf:
            raise MindCraftError(
                f"{self.where}: the probability of {choice} is {quoted(weight)}, not a number from 0 up."
            )
        return number


def read_answers(path: Path) -> Iterator[GivenAnswer]:
    """Reads JSON Lines, JSON (a list, or a map from id to answer) or CSV, whatever the file is called."""
    file = TextFile(path, str(path))
    return _from_json(file) if file.text.lstrip()[:1] in ("", "{", "[") else _from_csv(file)


def _from_json(file: TextFile) -> Iterator[GivenAnswer]:
    for item in json_items(file):
        if item.error:
            raise MindCraftError(item.error)
        if not isinstance(item.value, dict):
            raise MindCraftError(f"{item.where}: a prediction is a JSON object.")
        if _KEYS & item.value.keys():
            yield GivenAnswer(item.where, _without_empty(item.value))
            continue
        for key, answer in item.value.items():
            if not isinstance(answer, dict):
                answer = {"predicted": answer}
            elif not _KEYS & answer.keys():
                answer = {"probabilities": answer}
            yield GivenAnswer(f"{file.label}, key {quoted(key)}", _without_empty(answer | {"id": key}))


def _from_csv(file: TextFile) -> Iterator[GivenAnswer]:
    """Reads a table. Its header is the first row with a column `id` or `game`, which shows the delimiter."""
    for delimiter in _DELIMITERS:
        rows = _rows(file, delimiter)
        for where, cells in rows:
            header = [cell.lower() for cell in cells]
            if len(header) > 1 and {"id", "game"} & set(header):
                if repeated := [name for name in header if name and header.count(name) > 1]:
                    raise MindCraftError(f"{where}: the column {quoted(repeated[0])} is repeated.")
                return (_from_row(at, header, row) for at, row in rows if any(row))
    raise MindCraftError(f"{file.label}: is not JSON, nor CSV with the columns `id` and `predicted`.")


def _rows(file: TextFile, delimiter: str) -> Iterator[tuple[str, list[str]]]:
    reader = csv.reader(io.StringIO(file.text), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            yield file.at(reader.line_num), [cell.strip() for cell in row]
    except csv.Error as error:
        raise MindCraftError(f"{file.at(reader.line_num)}: not valid CSV ({error}).") from None


def _from_row(where: str, header: Sequence[str], cells: Sequence[str]) -> GivenAnswer:
    if any(cells[len(header) :]):
        raise MindCraftError(f"{where}: the row has {len(cells)} cells, but the header has {len(header)}.")
    return GivenAnswer(where, _without_empty(dict(zip(header, cells, strict=False))), header)


def _without_empty(values: Mapping[Any, Any]) -> dict[str, Any]:
    return {str(key): value for key, value in values.items() if value not in (None, "")}


def _spelling(answer: str) -> str:
    """Normalises how an answer is written, so that `**Not sure.**` becomes `NOT_SURE`."""
    return re.sub(r"[\W_]+", "_", answer).strip("_").upper()
