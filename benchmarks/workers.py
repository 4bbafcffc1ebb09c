"""Runs each side of a benchmark in a process of its own, so that its peak memory is its own.

A shared machine's speed drifts from minute to minute, so the sides take turns, and never run at once.
"""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
_TURNS, _WAITING = "MINDCRAFT_BENCHMARK_TURNS", "waiting\n"


def end_turn() -> None:
    """In a worker: lets the other workers run."""
    if _TURNS in os.environ:
        print(_WAITING, end="", flush=True)
        if not sys.stdin.readline():
            raise SystemExit("The benchmark has ended.")


def in_turns(workers: Sequence[Sequence[object]], cache: Path | None = None) -> list[dict[str, Any]]:
    """Each worker is a module and its arguments. Gives the JSON that each prints."""
    environment = os.environ | {_TURNS: "1"} | ({"JAX_COMPILATION_CACHE_DIR": str(cache)} if cache else {})
    processes: dict[int, subprocess.Popen] = {}
    results: dict[int, dict[str, Any]] = {}
    with ExitStack() as running:
        while waiting := [at for at in range(len(workers)) if at not in results]:
            for at in waiting:
                if at in processes:
                    print(file=processes[at].stdin, flush=True)
                else:
                    processes[at] = running.enter_context(_start(*workers[at], environment=environment))
                if (line := processes[at].stdout.readline()) != _WAITING:
                    if processes[at].wait():
                        raise subprocess.CalledProcessError(processes[at].returncode, processes[at].args)
                    results[at] = json.loads(line)
    return [results[at] for at in range(len(workers))]


def in_a_process(*worker: object, cache: Path | None = None) -> dict[str, Any]:
    return in_turns([worker], cache)[0]


def _start(module: object, *arguments: object, environment: dict[str, str]) -> subprocess.Popen:
    command = [sys.executable, "-m", f"benchmarks.{module}", *map(str, arguments)]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, cwd=ROOT, env=environment, stdin=pipe, stdout=pipe, text=True)
