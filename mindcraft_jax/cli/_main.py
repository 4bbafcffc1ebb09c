"""Finds the subcommands, and turns a user's mistake into one message and exit code 2.

A subcommand's module has a docstring (its help), `add_arguments(parser)` and `run(args)`. It imports
heavy libraries inside `run`, so that `--help` stays fast.
"""

import argparse
import importlib
import io
import os
import pkgutil
import sys
from collections.abc import Sequence
from importlib import metadata

from mindcraft_jax import cli
from mindcraft_jax.errors import MindCraftError, TrainingFailed
from mindcraft_jax.training.process import for_terminal, log_to_stderr


def main(argv: Sequence[str] | None = None) -> int:
    args = parse_arguments(argv)
    log_to_stderr()
    if isinstance(sys.stdout, io.TextIOWrapper):  # Chat may hold characters that the locale lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return args.run(args) or 0
    except BrokenPipeError:
        # The reader (such as `head`) has left. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (MindCraftError, OSError, TrainingFailed) as error:
        print(f"mindcraft: error: {for_terminal(error)}", file=sys.stderr)
        return 1 if isinstance(error, TrainingFailed) else 2
    except KeyboardInterrupt:
        print("mindcraft: interrupted", file=sys.stderr)
        return 130


def build_parser() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    """Returns the program's parser and, by name, each subcommand's."""
    parser = argparse.ArgumentParser(
        prog="mindcraft", description="Theory-of-mind models for the MindCraft game, in JAX."
    )
    parser.add_argument(
        "--version", action="version", version=f"%(prog)s {metadata.version('mindcraft-jax')}"
    )
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for found in pkgutil.iter_modules(cli.__path__):
        if not found.name.startswith("_"):
            module = importlib.import_module(f"{cli.__name__}.{found.name}")
            about = module.__doc__ or ""
            command = commands.add_parser(
                found.name.replace("_", "-"), help=about.splitlines()[0], description=about
            )
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser, commands.choices


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser, _ = build_parser()
    # argparse cannot collect positionals that follow an option, as `key=value` overrides do.
    args, rest = parser.parse_known_args(argv)
    if hasattr(args, "overrides") and not any(word.startswith("-") for word in rest):
        args.overrides = [*args.overrides, *rest]
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    return args
