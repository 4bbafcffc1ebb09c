"""Train a grid of settings with several seeds each, and print the table of scores.

Besides a run's settings it takes seeds=N, shard=i/n, together=N and grid.KEY=a,b. With folds=N it
cross-validates each setting, and scores the choice of the best without bias. The preset table2 is the
paper's Table 2.
"""

import argparse
import json
import logging
import os

from mindcraft_jax.cli._running import add_json_argument, add_ray_arguments, add_training_arguments
from mindcraft_jax.training.process import tune_process

_log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_training_arguments(parser)
    add_ray_arguments(parser)
    add_json_argument(parser)


def run(args: argparse.Namespace) -> int:
    tune_process()
    from mindcraft_jax.config_files import parse_overrides
    from mindcraft_jax.experiments.sweep import sweep
    from mindcraft_jax.training.hosts import process_number

    options = {"on_epoch": args.on_epoch, "ray": args.ray, "ray_device": args.ray_device} | parse_overrides(
        args.overrides
    )
    results = sweep(args.config, args.data_dir, args.workdir, **options)
    if results.complete or args.ray or "shard" in options or process_number(os.environ)[1] == 1:
        print(json.dumps(results.to_json()) if args.json else results)
    else:
        _log.info("This process has done its share of the runs. The last to finish prints the table.")
    return 1 if results.failures else 0
