"""Say whether a run or a sweep fits on an accelerator, and the least time that it can take there.

It compiles the real programs for that device, and needs neither the device nor a network: only the
`estimate` extra. Without a dataset it assumes games of the paper's lengths. Only to fine-tune a text encoder
does it download anything: that model's config and tokenizer.
"""

import argparse
import json
import os

from mindcraft_jax.cli._running import add_json_argument
from mindcraft_jax.experiments.estimation.chips import CHIPS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "config", metavar="CONFIG", help="a preset's name or a YAML file, of a run or a sweep"
    )
    parser.add_argument("--device", required=True, type=str.lower, choices=CHIPS)
    parser.add_argument("--data-dir", metavar="D", help="the dataset that `build` wrote")
    parser.add_argument("overrides", nargs="*", default=[], metavar="key=value", help="settings to change")
    add_json_argument(parser)


def run(args: argparse.Namespace) -> None:
    os.environ.update(JAX_PLATFORMS="cpu", JAX_ENABLE_COMPILATION_CACHE="false")
    from mindcraft_jax.config.files import parse_overrides, read_settings
    from mindcraft_jax.experiments.grid import make_grid

    grid = make_grid(read_settings(args.config), parse_overrides(args.overrides))
    if not any(setting.config.trains_text for setting in grid.settings):
        os.environ["HF_HUB_OFFLINE"] = "1"
    device = CHIPS[args.device].device()
    from mindcraft_jax.experiments.estimation.summary import estimate_grid, summary_table

    summary = estimate_grid(grid, args.device, device, args.data_dir)
    print(json.dumps(summary) if args.json else summary_table(summary))
