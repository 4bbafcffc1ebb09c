"""The names that readers see."""

from mindcraft_jax.game.tasks import TASKS

_KINDS = {"status": "Task status", "knowledge": "Knowledge", "task": "Current task"}
_SUBJECTS = {"partner": "", "own": " (own answer)", "agree": " (agreement)"}


def task_title(task: str) -> str:
    return _KINDS[TASKS[task].kind] + _SUBJECTS[TASKS[task].subject]


def plain(name: str) -> str:
    """`RED_WOOL` as `red wool`."""
    return name.lower().replace("_", " ")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
