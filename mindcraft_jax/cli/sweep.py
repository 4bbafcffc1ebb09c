"""Train a grid of settings with several seeds each, and print the table of scores.

Besides a run's settings it takes: grid.KEY=a,b to try several values of a setting; seeds=N for N seeds of
each; together=N for at most N runs at once; and shard=i/n to train only worker i's share of n. With folds=N
it cross-validates each setting, and scores the choice of the best without bias. The preset table2 is the
paper's Table 2. Each run is saved in W/SETTING/seedN.
"""

import argparse
import json
import sys
from typing import Any

from mindcraft_jax.cli._running import add_experiment_arguments, experiment_options
from mindcraft_jax.training.process import tune_process

add_arguments = add_experiment_arguments


def run(args: argparse.Namespace) -> int:
    tune_process()
    from mindcraft_jax.config.files import parse_overrides, read_settings
    from mindcraft_jax.experiments.sweep import sweep

    options: dict[str, Any] = experiment_options(args) | parse_overrides(args.overrides)
    results = sweep(args.config, args.data_dir, args.workdir, **options)
    if results.complete or "shard" in options | read_settings(args.config):
        print(json.dumps(results.to_json()) if args.json else results)
    else:
        print("Other processes have runs left. The last to finish prints the table.", file=sys.stderr)
    return 1 if results.failures else 0
