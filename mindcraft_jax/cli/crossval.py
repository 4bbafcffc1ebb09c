"""Cross-validate by game, and print the scores pooled over folds.

Besides a run's settings it takes seeds=N to repeat it with N seeds, and folds=N (default: 5) for games that
have no folds of their own. Each run is saved in W/seedN/foldK.
"""

import argparse

from mindcraft_jax.cli._running import add_experiment_arguments, experiment_options, print_scores
from mindcraft_jax.training.process import tune_process

add_arguments = add_experiment_arguments


def run(args: argparse.Namespace) -> None:
    from mindcraft_jax.config.files import make_config, parse_overrides, read_settings, warn_of_unused
    from mindcraft_jax.experiments.grid import check_run_count, take_count

    layers = read_settings(args.config), parse_overrides(args.overrides)
    seeds, folds = take_count("seeds", *layers) or 1, take_count("folds", *layers)
    check_run_count(1, seeds)
    tune_process()
    from mindcraft_jax.training import hosts

    if not args.ray:
        hosts.use_local_devices_only()  # the config may import a user's module that uses a device
    config = make_config(*layers)
    warn_of_unused(layers, [config])
    from mindcraft_jax.experiments.cross_validation import crossval

    options = experiment_options(args)
    if scores := crossval(config, args.data_dir, args.workdir, seeds=seeds, folds=folds, **options):
        print_scores(scores, args.json)
