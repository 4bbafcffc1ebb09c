"""Print each question, with what the observer could know by then, as JSON Lines."""

import argparse
import json

from mindcraft_jax.cli._prompting import add_prompt_arguments
from mindcraft_jax.cli._running import add_question_arguments
from mindcraft_jax.errors import MindCraftError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_question_arguments(parser)
    parser.add_argument(
        "--answers",
        action="store_true",
        help="for fine-tuning: add `answer`, and `messages` as `ask` has them. Default split: train",
    )
    add_prompt_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from mindcraft_jax.experiments.outside import export_questions
    from mindcraft_jax.lab.asking.questions import fine_tuning_data

    if args.answers:
        questions = fine_tuning_data(args.data_dir, args.split or "train", args.prompt, args.rules)
    elif args.prompt or args.rules:
        raise MindCraftError("--prompt and --rules word the `messages` that --answers adds. Give that too.")
    else:
        questions = export_questions(args.data_dir, split=args.split)
    for question in questions:
        print(json.dumps(question))
