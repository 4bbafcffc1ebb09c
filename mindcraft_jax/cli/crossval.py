"""Cross-validate by game, and print the scores pooled over folds.

Besides a run's settings it takes seeds=N, and folds=N for games that have no folds of their own.
"""

import argparse

from mindcraft_jax.cli._running import (
    add_json_argument,
    add_ray_arguments,
    add_training_arguments,
    print_scores,
)
from mindcraft_jax.training.process import tune_process


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_training_arguments(parser)
    add_ray_arguments(parser)
    add_json_argument(parser)


def run(args: argparse.Namespace) -> None:
    from mindcraft_jax.config_files import make_config, parse_overrides, read_settings, warn_of_unused
    from mindcraft_jax.experiments.grid import check_run_count, take_count

    layers = read_settings(args.config), parse_overrides(args.overrides)
    seeds, folds = take_count("seeds", *layers) or 1, take_count("folds", *layers)
    check_run_count(1, seeds)
    tune_process()
    from mindcraft_jax.training import hosts

    if not args.ray:
        hosts.work_apart()  # reading the config may import the user's module, which may use a device
    config = make_config(*layers)
    warn_of_unused(layers, [config])
    from mindcraft_jax.experiments.cross_validation import crossval

    scores = crossval(
        config,
        args.data_dir,
        args.workdir,
        seeds=seeds,
        folds=folds,
        on_epoch=args.on_epoch,
        ray=args.ray,
        ray_device=args.ray_device,
    )
    if scores:
        print_scores(scores, args.json)
