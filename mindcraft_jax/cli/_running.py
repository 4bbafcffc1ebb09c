"""The arguments and output of the commands that train or score."""

import argparse
import json
from typing import Any

from mindcraft_jax.game.vocabulary import SPLITS
from mindcraft_jax.tasks.scores import Scores
from mindcraft_jax.tasks.tables import score_table


def add_training_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", metavar="CONFIG", help="a preset's name or a YAML file")
    parser.add_argument("--data-dir", required=True, metavar="D", help="the dataset that `build` wrote")
    parser.add_argument("--workdir", required=True, metavar="W", help="where to keep checkpoints and results")
    parser.add_argument(
        "--on-epoch", metavar="module:function", help="call this function with each epoch's metrics"
    )
    parser.add_argument(
        "--overwrite", action="store_true", help="train afresh, in place of what was trained in W before"
    )
    add_accept_argument(parser)
    parser.add_argument("overrides", nargs="*", default=[], metavar="key=value", help="settings to change")


def add_accept_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--accept-changes", action="store_true", help="go on with today's code, if it has been edited since"
    )


def add_experiment_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds the arguments that `sweep` and `crossval` share."""
    add_training_arguments(parser)
    add_json_argument(parser)
    add_ray_arguments(parser)


def add_ray_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--ray",
        metavar="ADDRESS",
        help="train on the Ray cluster at HOST:PORT. `auto` finds a running one, and `local` starts one",
    )
    parser.add_argument(
        "--ray-device",
        choices=("gpu", "tpu", "cpu"),
        help="the device that each run gets (default: the first of these that the cluster has)",
    )


def training_options(args: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(args, name) for name in ("on_epoch", "overwrite", "accept_changes")}


def experiment_options(args: argparse.Namespace) -> dict[str, Any]:
    return training_options(args) | {"ray": args.ray, "ray_device": args.ray_device}


def add_question_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data-dir", required=True, metavar="D", help="the dataset that `build` wrote")
    parser.add_argument(
        "--split",
        choices=(*SPLITS, "crossval"),
        help="`crossval` is every game. Default: test, or validation if test has no answers",
    )


def add_json_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def print_scores(scores: Scores, as_json: bool) -> None:
    print(json.dumps(scores) if as_json else score_table(scores))
