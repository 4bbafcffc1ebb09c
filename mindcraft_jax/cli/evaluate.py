"""Show the scores of a run's best checkpoint, beside the baselines.

Scores that `train` stored are read as they are, and any others are computed. Several runs, or one
setting of a sweep, give the mean over them and the score of their ensemble.
"""

import argparse
import json
from collections.abc import Mapping
from typing import Any

from mindcraft_jax.cli._differences import Difference, difference_lines
from mindcraft_jax.cli._running import add_json_argument, print_scores
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.perturbations import PERTURBATIONS
from mindcraft_jax.game.vocabulary import SPLITS
from mindcraft_jax.tasks.formatting import align
from mindcraft_jax.tasks.tables import confusion_table
from mindcraft_jax.training.process import defer_tuning

_WIDEST_MATRIX = 80
_MISTAKES_SHOWN = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workdir", metavar="W", nargs="+", help="a run folder, or a folder of seeds")
    parser.add_argument("--split", choices=SPLITS, help="default: test, or validation if test has no answers")
    parser.add_argument("--data-dir", metavar="D", help="default: the dataset that the run was trained on")
    parser.add_argument("--checkpoint", choices=("best", "last"), default="best", help="default: best")
    parser.add_argument(
        "--perturb",
        action="append",
        metavar="KIND",
        help=f"set the intact score beside that on changed inputs: any of {','.join(PERTURBATIONS)}",
    )
    parser.add_argument(
        "--accept-changes", action="store_true", help="score with today's code a run that an edit has changed"
    )
    add_json_argument(parser)


def run(args: argparse.Namespace) -> None:
    defer_tuning()
    if args.perturb:
        return _perturb(args)
    from mindcraft_jax.evaluation.evaluate import evaluate, is_first_process

    options = {name: getattr(args, name) for name in ("split", "data_dir", "checkpoint", "accept_changes")}
    scores = evaluate(args.workdir, **options)
    if not is_first_process():
        return
    print_scores(scores, args.json)
    if not args.json:
        for name, task in scores.items():
            if "confusion" in task:
                matrix = confusion_table(name, task)
                fits = max(map(len, matrix.splitlines())) <= _WIDEST_MATRIX
                print(f"\n{matrix if fits else _commonest_mistakes(name, task)}")


def _perturb(args: argparse.Namespace) -> None:
    from mindcraft_jax.experiments.perturbing import perturb

    if args.workdir[1:] or args.checkpoint != "best":
        raise MindCraftError("--perturb takes one folder, and scores its best checkpoints.")
    if args.accept_changes:
        raise MindCraftError("Run `evaluate --accept-changes` first, and then `evaluate --perturb`.")
    results = perturb(args.workdir[0], ",".join(args.perturb), split=args.split, data_dir=args.data_dir)
    verdicts = {"intact": "worse", "perturbed": "better", None: "no clear change"}
    rows = [
        Difference(task, kind, figures, verdicts[figures["better"]])
        for kind, tasks in results.items()
        for task, figures in tasks.items()
    ]
    print(
        json.dumps(results)
        if args.json
        else "\n".join(difference_lines(rows, "Input", ("perturbed", "intact")))
    )


def _commonest_mistakes(name: str, task: Mapping[str, Any]) -> str:
    mistakes = [
        (right, predicted, count)
        for right, row in zip(task["answers"], task["confusion"], strict=True)
        for predicted, count in zip(task["answers"], row, strict=True)
        if count and predicted != right
    ]
    mistakes.sort(key=lambda mistake: -mistake[2])
    table = align([("Right", "Predicted", "Times"), *mistakes[:_MISTAKES_SHOWN]])
    return f"{name}: " + (
        f"the commonest mistakes (--json has them all)\n{table}" if mistakes else "no mistakes"
    )
