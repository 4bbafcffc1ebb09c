"""Compare two runs on the same games, with a paired interval and test.

Each may be a run, a cross-validation, one setting of a sweep, or a folder that `score` wrote.
"""

import argparse
import json
from collections.abc import Iterator, Mapping
from typing import Any

from mindcraft_jax.cli._running import add_json_argument
from mindcraft_jax.game.formats.fields import printable
from mindcraft_jax.game.vocabulary import SPLITS
from mindcraft_jax.tasks.tables import align, metric_notes, metric_title, number, origin_notes, span
from mindcraft_jax.training.process import tune_process


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("first", metavar="W1", help="the first model's folder")
    parser.add_argument("second", metavar="W2", help="the second model's folder")
    parser.add_argument(
        "--split", choices=(*SPLITS, "crossval"), help="default: crossval, else test, else validation"
    )
    parser.add_argument(
        "--ensemble", action="store_true", help="compare the seeds' ensembles, not their means"
    )
    parser.add_argument("--data-dir", metavar="D", help="default: the dataset of each")
    add_json_argument(parser)


def run(args: argparse.Namespace) -> None:
    tune_process()
    from mindcraft_jax.experiments.comparison import compare

    tasks = compare(args.first, args.second, split=args.split, ensemble=args.ensemble, data_dir=args.data_dir)
    print(json.dumps(tasks) if args.json else "\n".join(_lines(tasks, args)))


def _lines(tasks: Mapping[str, Mapping[str, Any]], args: argparse.Namespace) -> Iterator[str]:
    facts = next(iter(tasks.values()))
    for side, model in facts["models"].items():
        yield printable(f"{side.title()}: {getattr(args, side)}" + (f" ({model})" if model else ""))
    yield printable(f"Dataset: {' and '.join(dict.fromkeys(facts['data_dirs'].values()))}")
    metric = metric_title(tasks, short=True)
    scores = [f"First {metric}", f"Second {metric}", "Difference"]
    rows = [["Task", "Split", "Games", *scores, "95% over games", "p", "Verdict"]]
    for name, task in tasks.items():
        verdict = f"{task['better']} is better" if task["better"] else "no clear difference"
        rows.append([name, task["split"], task["games"], *_figures(task), verdict])
    yield f"\n{align(rows)}"
    if losses := [[name, *_figures(task["log_loss"])] for name, task in tasks.items() if task["log_loss"]]:
        headings = ["Log loss (lower is better)", "First", "Second", "Difference", "95% over games", "p"]
        yield f"\n{align([headings, *losses])}"
    if split := [name for name, task in tasks.items() if not task["better"] and _half_clear(task)]:
        yield (
            f"For {', '.join(split)} the interval and the p-value disagree, as they can with few games or a "
            "marginal difference. A verdict needs both: an interval without 0, and p under 0.05."
        )
    yield from (*metric_notes(tasks), *origin_notes(tasks.values()))


def _figures(paired: Mapping[str, Any]) -> list[str]:
    scores = [number(paired[key]) for key in ("first", "second", "difference")]
    return [*scores, span(paired["interval"]), number(paired["p_value"])]


def _half_clear(task: Mapping[str, Any]) -> bool:
    return task["interval"] is not None and (
        task["p_value"] < 0.05 or not task["interval"][0] <= 0 <= task["interval"][1]
    )
