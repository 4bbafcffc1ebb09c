"""Compare two or more runs on the same games, with a paired interval and test for every pair.

Each may be a run, a cross-validation, one setting of a sweep, or a folder that `score` wrote.
"""

import argparse
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from mindcraft_jax.cli._differences import Difference, difference_lines
from mindcraft_jax.cli._running import add_json_argument
from mindcraft_jax.game.formats.fields import printable
from mindcraft_jax.game.vocabulary import SPLITS
from mindcraft_jax.training.process import defer_tuning


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workdirs", metavar="W", nargs="+", help="each model's folder")
    parser.add_argument(
        "--split", choices=(*SPLITS, "crossval"), help="default: crossval, else test, else validation"
    )
    parser.add_argument(
        "--ensemble", action="store_true", help="compare the seeds' ensembles, not their means"
    )
    parser.add_argument("--data-dir", metavar="D", help="default: the dataset of each")
    add_json_argument(parser)


def run(args: argparse.Namespace) -> None:
    defer_tuning()
    from mindcraft_jax.experiments.comparison import compare_many

    rows = compare_many(args.workdirs, split=args.split, ensemble=args.ensemble, data_dir=args.data_dir)
    if args.json:
        print(json.dumps(rows if args.workdirs[2:] else {row.pop("task"): row for row in rows}))
    else:
        print(*_lines(rows), sep="\n")


def _lines(rows: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    described = {
        name: f"{name}: {row['models'][side] or 'a model'}, on {row['data_dirs'][side]}"
        for row in rows
        for side, name in row["names"].items()
    }
    yield from (*map(printable, described.values()), "")
    differences = [
        Difference(
            row["task"],
            "{first} minus {second}".format(**row["names"]),
            row,
            f"{row['names'][row['better']]} is better" if row["better"] else "no clear difference",
        )
        for row in rows
    ]
    yield from difference_lines(differences, "Pair", ("first", "second"))
