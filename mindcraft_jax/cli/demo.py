"""Simulate games, build a dataset, train, evaluate and write a report, in a few minutes."""

import argparse
import logging
import os
from pathlib import Path

from mindcraft_jax.tasks.formatting import align, number, span
from mindcraft_jax.tasks.scores import Scores
from mindcraft_jax.tasks.tables import origin_notes
from mindcraft_jax.training.process import tune_process

_NEXT = "Next, do this yourself and edit the model, with the tutorial: docs/tutorial.md in the repository."
_BASELINES = {
    "most_frequent": "The most frequent answer",
    "prior": "A prior from wording and time",
    "human": "The scripted player in that seat",
}
_QUIET = {"TRANSFORMERS_VERBOSITY": "error", "HF_HUB_VERBOSITY": "error", "HF_HUB_DISABLE_PROGRESS_BARS": "1"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--workdir", default="mindcraft-demo", metavar="W", help="default: %(default)s")


def _quieten_libraries() -> None:
    """Notices of a missing PyTorch, a Hub token or a font cache would bury a newcomer's first output."""
    for name, value in _QUIET.items():  # read when their libraries are imported
        os.environ.setdefault(name, value)
    for library in ("absl", "matplotlib"):
        logging.getLogger(library).setLevel(logging.ERROR)


def run(args: argparse.Namespace) -> None:
    _quieten_libraries()
    tune_process()
    from mindcraft_jax.evaluation.evaluate import evaluate
    from mindcraft_jax.lab.demo import FILMED_GAMES, run_demo
    from mindcraft_jax.reports.model.report import report

    runs = run_demo(Path(args.workdir))
    first, *others = runs.values()
    page = report(first, Path(args.workdir, "report"), against=others, traced_games=FILMED_GAMES)
    print(_summary({title: evaluate(folder) for title, folder in runs.items()}))
    print(f"\nOpen the report, which compares the models and replays each game:\n  {page}\n\n{_NEXT}")


def _summary(scores: dict[str, Scores]) -> str:
    """Sets each model's scores, with their intervals, above the baselines' scores on the same answers."""
    tasks = next(iter(scores.values()))
    rows = [["", *tasks]]
    for title, model in scores.items():
        cells = (f"{number(task['weighted_f1'])} ({span(task['game_interval'])})" for task in model.values())
        rows.append([title, *cells])
    for key, title in _BASELINES.items():
        rows.append([title, *(number(task["baselines"][key]) for task in tasks.values())])
    heading = "Weighted F1 on {count} answers a task from {games} unseen games, with 95% intervals:"
    notes = origin_notes([task for model in scores.values() for task in model.values()])
    return "\n".join([heading.format(**tasks["status"]), align(rows), *notes])
