"""The web server's console: the players' reports."""

import re

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.fields import canonical, known_name, shown, task_answer
from mindcraft_jax.game.logs import CLOCK, log_lines, single_spaced, time_near
from mindcraft_jax.game.textfiles import TextFile
from mindcraft_jax.game.types import Belief, Report
from mindcraft_jax.game.vocabulary import ANSWERS, KINDS, MATERIALS

QUESTIONS = {
    ("status", "self"): "Have you created {} until now",
    ("status", "other"): "Has the other player made {} until now",
    ("knowledge", "self"): "Do you know how to make {}",
    ("knowledge", "other"): "Do you think the other player knows how to make {}",
    ("task", "self"): "What are you making right now",
    ("task", "other"): "What do you think the other player is making right now",
}
_PATTERNS = {key: re.compile(text.format("(.+)"), re.IGNORECASE) for key, text in QUESTIONS.items()}
_AUTHOR = re.compile(r"player ?([12]) ?,", re.IGNORECASE)
_FIELD = re.compile(r"(QUESTION|ANSWER) ?:", re.IGNORECASE)


def read_web_log(file: TextFile, near: int, warnings: list[str]) -> tuple[Report, ...]:
    """The reports in log order. Their times are on the server log's day, of which `near` is one."""
    warnings += file.warnings()
    if not file.text.strip():
        warnings.append(f"{file.label}: the web log is empty, so the game has no reports.")
    unfinished_line = file.text.count("\n") + 1
    reports = []
    for line in log_lines(file):
        where, text = file.at(line.number), single_spaced(line.text)
        if not text.startswith("# ["):
            if "Number of records inserted" in text and "QUESTION:" in text:
                warnings.append(f"{where}: left out a report that does not start with '# ['.")
            continue
        try:
            report = _report(text, near, line.number == unfinished_line, where, warnings)
        except MindCraftError as error:
            if not line.damaged:
                raise
            warnings.append(f"{error} The report is left out.")
        else:
            if report:
                reports.append(report)
                near = report.second
    return tuple(reports)


def _report(text: str, near: int, unfinished: bool, where: str, warnings: list[str]) -> Report | None:
    head, *rest = _FIELD.split(text)
    fields = [(tag.upper(), value.strip(" ;")) for tag, value in zip(rest[::2], rest[1::2], strict=True)]
    questions = [value for tag, value in fields if tag == "QUESTION"]
    answers = [value for tag, value in fields if tag == "ANSWER"]
    if len(questions) != len(KINDS) or len(answers) < len(KINDS):
        cause = "is cut off" if len(questions) <= len(KINDS) else "runs into another"
        raise MindCraftError(
            f"{where}: the report {cause}. It has {len(questions)} questions and {len(answers)} answers, "
            "not 3 of each."
        )
    if unfinished and _is_start_of_answer(answers[-1]):
        raise MindCraftError(f"{where}: the report is cut off in its last answer, {shown(answers[-1])}.")
    if len(answers) > len(KINDS):
        warnings.append(f"{where}: took the first 3 of {len(answers)} answers.")
    clock, author = re.search(rf"(?<!\d){CLOCK}", head), _AUTHOR.search(head)
    if clock is None or author is None:
        raise MindCraftError(f"{where}: the report names no {'time' if author else 'player1 or player2'}.")
    beliefs = []
    for kind, question, answer in zip(KINDS, questions, answers, strict=False):
        about, material = _question(kind, question, where, warnings)
        name = task_answer(answer, where, warnings) if kind == "task" else canonical(answer)
        if name not in ANSWERS[kind]:
            warnings.append(f"{where}: left out a report whose {kind} answer is {shown(answer)}.")
            return None
        beliefs.append(Belief(about, material, name))
    return Report(time_near(clock, near), int(author[1]), *beliefs)


def _is_start_of_answer(text: str) -> bool:
    start = canonical(text)
    return any(name.startswith(start) and name != start for name in ANSWERS["task"])


def _question(kind: str, text: str, where: str, warnings: list[str]) -> tuple[str, str | None]:
    """The question's wording and material."""
    text = text.rstrip("? ")
    about = "other" if "other" in text.lower() else "self"
    if match := _PATTERNS[kind, about].fullmatch(text):
        return about, None if kind == "task" else known_name(match[1], MATERIALS, "material", where)
    named = [word for word in re.findall(r"\w+", text.upper()) if word in MATERIALS]
    of_another_kind = any(pattern.fullmatch(text) for pattern in _PATTERNS.values())
    if of_another_kind or len(named) != (kind != "task"):
        raise MindCraftError(f"{where}: {shown(text)} is not the {kind} question.")
    warnings.append(f"{where}: took {shown(text)} for the {kind} question, in its {about!r} wording.")
    return about, named[0] if named else None
