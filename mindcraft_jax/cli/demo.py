"""Simulate games, build a dataset, train, evaluate and write a report, in a few minutes."""

import argparse
import logging
import os
from pathlib import Path

from mindcraft_jax.tasks.tables import score_table
from mindcraft_jax.training.process import tune_process

_NEXT = "To train the paper's Table 2 on the real dataset:\n  mindcraft reproduce paper"
_QUIET = {"TRANSFORMERS_VERBOSITY": "error", "HF_HUB_VERBOSITY": "error", "HF_HUB_DISABLE_PROGRESS_BARS": "1"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--workdir", default="mindcraft-demo", metavar="W", help="default: %(default)s")


def _quieten_libraries() -> None:
    """Notices of a missing PyTorch, a Hub token or a font cache would bury a newcomer's first output."""
    for name, value in _QUIET.items():  # read when their libraries are imported
        os.environ.setdefault(name, value)
    for library in ("absl", "matplotlib"):
        logging.getLogger(library).setLevel(logging.ERROR)


def run(args: argparse.Namespace) -> None:
    _quieten_libraries()
    tune_process()
    from mindcraft_jax.lab.demo import run_demo
    from mindcraft_jax.reports.model.report import report

    transformer, grounded = run_demo(Path(args.workdir))
    page = report(grounded.workdir, Path(args.workdir, "report"), data_dir=transformer.data_dir)
    for one in (transformer, grounded):
        print(f"{one.title} ({one.workdir}), on unseen games:\n{score_table(one.scores)}\n")
    print(f"The grounded model's report on the games with video, with a viewer: {page}\n\n{_NEXT}")
