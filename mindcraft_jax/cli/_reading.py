"""The arguments of every command that reads games."""

import argparse

from mindcraft_jax.game.formats.options import ReadOptions


def add_reading_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "games", metavar="GAMES", help="a release folder, one game's folder, a transcript file, or a zip"
    )
    parser.add_argument("--strict", action="store_true", help="refuse a game that gives a warning")
    parser.add_argument(
        "--gif-delays", action="store_true", help="time GIFs by their delays, not by a guessed frame rate"
    )
    add_limit_argument(parser)


def add_limit_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--limit-scale", type=float, default=1.0, metavar="X", help="multiply the limits on input size by X"
    )


def read_options(args: argparse.Namespace) -> ReadOptions:
    return ReadOptions(strict=args.strict, limit_scale=args.limit_scale, gif_delays=args.gif_delays)
