"""Make a run folder from a file of `export-weights`, or from a state dict of the authors' model.

An export has its own settings. The authors' files need --task and --inputs, and run under `paper`.
"""

import argparse

from mindcraft_jax.config.config import INPUTS, Config
from mindcraft_jax.tasks.beliefs import TASKS
from mindcraft_jax.training.process import tune_process


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a .torch, .npz or .safetensors file")
    parser.add_argument("--workdir", required=True, metavar="W", help="the run folder to make")
    parser.add_argument("--task", metavar="T", help=f"what it was trained for: {', '.join(TASKS)}")
    parser.add_argument("--inputs", metavar="I", help=f"what it was trained on: {', '.join(INPUTS)}")
    parser.add_argument("--no-plan", action="store_true", help="it was trained without plans")
    parser.add_argument("--third-person", action="store_true", help="it was trained on third-person video")
    parser.add_argument(
        "--text-encoder", default=Config.text_encoder, metavar="NAME", help="default: %(default)s"
    )


def run(args: argparse.Namespace) -> None:
    tune_process()
    from mindcraft_jax.training.importing import import_weights

    config = import_weights(
        args.file,
        args.workdir,
        task=args.task,
        inputs=args.inputs,
        plan=not args.no_plan,
        camera="third" if args.third_person else "first",
        text_encoder=args.text_encoder,
    )
    name = config.model_name
    print(f"Imported the {name} model for {', '.join(config.task)} into {args.workdir}.")
