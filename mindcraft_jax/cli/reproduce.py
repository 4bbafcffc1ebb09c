"""Download, check and build the paper's games, train its Table 2, and say whether that is reproduced.

Run it again to go on after an interruption. It takes the settings of `sweep`, such as seeds=2, but gives a
verdict on the table only with the paper's own.
"""

import argparse
import json
from typing import Any

from mindcraft_jax.cli._reading import add_limit_argument
from mindcraft_jax.cli._running import add_accept_argument, add_json_argument, add_ray_arguments
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.formats.options import ReadOptions
from mindcraft_jax.training.process import tune_process


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workdir", metavar="WORKDIR", help="a folder for the games, dataset, runs and report")
    parser.add_argument("--games", metavar="GAMES", help="the authors' release (default: download it)")
    parser.add_argument("--anyway", action="store_true", help="train even on games that are not the paper's")
    parser.add_argument("--allow-cpu", action="store_true", help="train on a CPU even if that takes days")
    add_accept_argument(parser)
    add_limit_argument(parser)
    add_ray_arguments(parser)
    add_json_argument(parser)
    parser.add_argument("overrides", nargs="*", default=[], metavar="key=value", help="settings to change")


def run(args: argparse.Namespace) -> int:
    tune_process()
    from mindcraft_jax.config.files import parse_overrides
    from mindcraft_jax.reports.model.reproduction import reproduce

    names = ("games", "anyway", "allow_cpu", "accept_changes", "ray", "ray_device")
    flags = {name: getattr(args, name) for name in names}
    flags["options"] = ReadOptions(limit_scale=args.limit_scale)
    overrides: dict[str, Any] = parse_overrides(args.overrides)
    if taken := overrides.keys() & flags.keys():
        raise MindCraftError(f"{min(taken)} is not a setting. See `mindcraft reproduce --help`.")
    verdict = reproduce(args.workdir, **flags | overrides)
    print(json.dumps(verdict.to_json()) if args.json else verdict)
    return 1 if verdict.failed_runs else 0
