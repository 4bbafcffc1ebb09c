"""Fetch the authors' games from the Hugging Face Hub."""

import argparse
import shlex
from pathlib import Path

from mindcraft_jax.data.download import RELEASE, download


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("out", metavar="OUT", help="the folder to download into")
    parser.add_argument("--repo", default=RELEASE, help="the dataset repository (default: %(default)s)")
    parser.add_argument("--revision", help="a branch, tag or commit (default: the latest)")


def run(args: argparse.Namespace) -> None:
    commit, files = download(Path(args.out), args.repo, args.revision)
    megabytes = sum(file.stat().st_size for file in files) / 1e6
    print(f"{args.out} holds {args.repo} at commit {commit}: {len(files)} files, {megabytes:,.1f} MB.")
    print(f"Next: mindcraft build {shlex.quote(args.out)} --data-dir data")
