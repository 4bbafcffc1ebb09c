"""Print the paper's statistics of a corpus, and write them with its figures and a page.

What the games cannot support is left out, with the reason.
"""

import argparse

from mindcraft_jax.cli._reading import add_reading_arguments, read_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_reading_arguments(parser)
    parser.add_argument("--out", required=True, metavar="DIR", help="the folder to write into")


def run(args: argparse.Namespace) -> None:
    from mindcraft_jax.analysis.corpus import analyze

    analysis = analyze(args.games, args.out, options=read_options(args))
    print(f"{analysis}\n\nThe page, with every table and figure: {analysis.page}")
