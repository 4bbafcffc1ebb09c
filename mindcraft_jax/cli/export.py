"""Print each question, with what the observer could know by then, as JSON Lines."""

import argparse
import json

from mindcraft_jax.cli._running import add_question_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_question_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from mindcraft_jax.experiments.outside import export_questions

    for question in export_questions(args.data_dir, split=args.split):
        print(json.dumps(question))
