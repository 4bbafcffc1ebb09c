"""Write an HTML report, with a game viewer, on a run, a sweep or a cross-validation, or on several together.

Its figures are also saved as PDF and PNG, and its tables as CSV and LaTeX. Prints the page's path.
"""

import argparse

from mindcraft_jax.game.vocabulary import SPLITS
from mindcraft_jax.training.process import defer_tuning


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "workdir",
        metavar="W",
        help="a run, a sweep or one of its settings, a cross-validation, or outside scores",
    )
    parser.add_argument("against", nargs="*", metavar="B", help="more models, scored on the same questions")
    parser.add_argument("--out", required=True, metavar="DIR", help="the folder to write into")
    parser.add_argument(
        "--split", choices=(*SPLITS, "crossval"), help="default: crossval, else test, else validation"
    )
    parser.add_argument("--data-dir", metavar="D", help="default: the dataset that was scored")
    parser.add_argument(
        "--traced-games",
        type=int,
        default=100,
        metavar="N",
        help="follow a causal model's beliefs through the first N games (default: %(default)s)",
    )


def run(args: argparse.Namespace) -> None:
    defer_tuning()
    from mindcraft_jax.reports.model.report import report

    options = {name: getattr(args, name) for name in ("against", "split", "data_dir", "traced_games")}
    print(report(args.workdir, args.out, **options))
