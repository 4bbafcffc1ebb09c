"""Print the paper's statistics of a corpus, and write them with its figures and a game viewer.

What the games cannot support is left out, with the reason. Several corpora are compared as teams instead.
"""

import argparse
from dataclasses import replace

from mindcraft_jax.cli._reading import add_reading_arguments, read_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_reading_arguments(parser)
    parser.add_argument(
        "others", nargs="*", metavar="GAMES", help="other teams' games, to set beside the first"
    )
    parser.add_argument("--out", required=True, metavar="DIR", help="the folder to write into")
    parser.add_argument(
        "--no-video", action="store_true", help="open no video: quicker, but the viewer has no frames"
    )


def run(args: argparse.Namespace) -> None:
    from mindcraft_jax.lab.analysis import analyze

    analysis = analyze(
        [args.games, *args.others], args.out, options=replace(read_options(args), video=not args.no_video)
    )
    print(f"{analysis}\n\nThe page, with every table and figure: {analysis.page}")
