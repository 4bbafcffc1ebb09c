"""Times the commands of a researcher's loop on a tiny run, beside such a job in plain PyTorch."""

import argparse
import importlib.util
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

TRAIN = ("train", "lstm", "inputs=D", "text_encoder=mentions", "width=32", "epochs=1", "--data-dir", "data")
FOLDERS = 10


def cpu_seconds(scratch: str, *words: str) -> float:
    """Runs Python in a new process, with a compilation cache in `scratch`, and returns its CPU time."""
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": f"{scratch}/compiled"}
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, *words], cwd=scratch, env=environment, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", metavar="GAMES", type=Path, help="transcripts, or other games")
    games = str(parser.parse_args().games.resolve())
    with tempfile.TemporaryDirectory() as scratch:

        def mindcraft(*words: str) -> float:
            return cpu_seconds(scratch, "-m", "mindcraft_jax", *words)

        def show(what: str, seconds: float) -> None:
            print(f"{seconds:6.1f} CPU-s  {what}", flush=True)

        mindcraft("build", games, "--data-dir", "data")
        runs = [f"run{number}" for number in range(FOLDERS)]
        show("train, with an empty compilation cache", mindcraft(*TRAIN, "--workdir", runs[0]))
        show("train again, with another seed", mindcraft(*TRAIN, "--workdir", runs[1], "seed=1"))
        for number, run in enumerate(runs[2:]):  # copies take as long to compare as other runs would
            shutil.copytree(Path(scratch, runs[number % 2]), Path(scratch, run))
        mindcraft("evaluate", runs[0])
        show("evaluate a run that has scores", mindcraft("evaluate", runs[0]))
        show("compare two runs", mindcraft("compare", *runs[:2]))
        show(f"compare {FOLDERS} runs", mindcraft("compare", *runs))
        if importlib.util.find_spec("torch"):
            script = str(Path(__file__).resolve().with_name("torch_loop.py"))
            show("train and score in plain PyTorch", cpu_seconds(scratch, script, "data"))


if __name__ == "__main__":
    main()
