"""Finds a task by the name that a config gives it: a built-in one, or `module:Class`."""

from collections.abc import Iterable, Sequence
from functools import cache

from mindcraft_jax.errors import MindCraftError, suggest
from mindcraft_jax.game.vocabulary import KINDS
from mindcraft_jax.plugins import find_class, instantiate, is_import_path, listed_names
from mindcraft_jax.tasks.beliefs import TASKS
from mindcraft_jax.tasks.missing import OwnMissing, PartnerMissing
from mindcraft_jax.tasks.moves import MoveTask
from mindcraft_jax.tasks.task import PLACES, Task

BUILT_IN: dict[str, Task] = {
    **TASKS,
    **{task.name: task for task in (MoveTask(), OwnMissing(), PartnerMissing())},
}


def find_task(name: str) -> Task:
    if name in BUILT_IN:
        return BUILT_IN[name]
    _check_name(name)
    return _load(name, find_class("task", name, {}, Task))


def answers_of(task: str) -> tuple[str, ...]:
    """Gives a task's possible answers, in the order of a model's logits.

    Args:
        task: A built-in task's name, or `module:Class`.
    """
    return find_task(task).answers


def task_names(given: str | Sequence[str]) -> tuple[str, ...]:
    """Checks and orders the setting `task`. It imports nothing, so any stored config can be read."""
    names = [name for word in listed_names(given) for name in (KINDS if word == "all" else (word,))]
    if not names:
        raise MindCraftError("task names no task.")
    for name in names:
        _check_name(name)
    if len({predicts_agreement([name]) for name in names}) > 1:
        raise MindCraftError(
            "Agreement tasks see all three plans, so they cannot share a run with other tasks: "
            f"task={','.join(names)}."
        )
    return in_order(names)


def in_order(names: Iterable[str]) -> tuple[str, ...]:
    """Orders tasks with the built-in ones first, and then the others by name."""
    names = set(names)
    return (*(name for name in BUILT_IN if name in names), *sorted(names - BUILT_IN.keys()))


def predicts_agreement(names: Iterable[str]) -> bool:
    return any(name in TASKS and TASKS[name].subject == "agree" for name in names)


def _check_name(name: str) -> None:
    if name not in BUILT_IN and not is_import_path(name):
        raise MindCraftError(
            f"Unknown task {name!r}. {suggest(name, BUILT_IN)} One of your own is module:Class."
        )


@cache
def _load(name: str, cls: type) -> Task:
    task = instantiate("task", name, cls)
    task.name = name
    if task.at not in PLACES:
        raise MindCraftError(f"task={name}: `at` is one of {', '.join(PLACES)}, not {task.at!r}.")
    answers = getattr(task, "answers", None)
    names = answers if isinstance(answers, tuple | list) else ()
    if not names or not all(isinstance(one, str) for one in names) or len(set(names)) < len(names):
        raise MindCraftError(f"task={name}: `answers` is a tuple of different strings, not {answers!r}.")
    return task
