"""Times each cell of Table 2 on the first device, then checks parity there, then times candidate speed-ups.

Each result is printed and saved as it comes, and the same command again goes on with what is left.
It needs no network, dataset, TFDS, Grain or PyAV.
"""

import argparse
import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[1]
CELLS = ["transformer D", "lstm D", "transformer V", "lstm V", "transformer D+V", "lstm D+V"]
"""Cheapest first."""
NO_TUNING = "--xla_gpu_autotune_level=0"
XLA_CANDIDATES = {
    "no tuning": NO_TUNING,
    "no Triton products": "--xla_gpu_enable_triton_gemm=false",
    "no tuning of fusions": "--xla_gpu_experimental_enable_fusion_autotuner=false",
    "loops in CUDA graphs": "--xla_gpu_enable_command_buffer=+WHILE,+CONVOLUTION",
}
OPTION_CANDIDATES = {"V": ("chunk_frames=128", "one_length=0"), "lstm": ("unrolled_steps=32",)}


class Stage(NamedTuple):
    """Jobs for one process, because XLA reads its flags once and a compilation cannot be interrupted."""

    jobs: list[str]
    ends_by: float
    """The share of the budget by which it gives way to later stages."""
    xla_flags: str = ""
    label: str = ""

    def name(self, job: str) -> str:
        return f"{job}, {self.label}" if self.label else job


def stages(cells: list[str]) -> list[Stage]:
    cores = dict.fromkeys(cell.split()[0] for cell in cells)
    checks = [f"parity {core} {check}" for check in ("logits", "gradients", "losses") for core in cores]
    # The first cell with each costly part stands for the rest.
    tried = {part: cell for cell in reversed(cells) for part in OPTION_CANDIDATES if part in cell}
    options = [f"jax {cell} {option}" for part, cell in tried.items() for option in OPTION_CANDIDATES[part]]
    flagged = [f"jax {cell}" for cell in cells if cell in (cells[0], *tried.values())]
    return [
        Stage(flagged[:1], 0.35, NO_TUNING, "no tuning"),  # so that tuning cannot hold up the first timing
        Stage([f"{side} {cell}" for cell in cells for side in ("jax", "torch")], 0.65),
        Stage(checks, 0.85, NO_TUNING),
        Stage(["cudnn_lstm"] * ("lstm" in cores), 1),
        *(Stage(flagged, 1, flags, label) for label, flags in XLA_CANDIDATES.items()),
        Stage(options, 1),
    ]


def run_stage(stage: Stage, settings: dict[str, Any], seconds: float) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each job and its result. The process is killed after `seconds`."""
    environment = os.environ | {
        "XLA_FLAGS": f"{os.environ.get('XLA_FLAGS', '')} {stage.xla_flags}".strip(),
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",  # PyTorch shares the device
    }
    command = [sys.executable, "-m", "benchmarks.device_jobs", json.dumps(settings), *stage.jobs]
    with subprocess.Popen(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, text=True) as worker:
        timer, jobs = threading.Timer(seconds, worker.kill), iter(stage.jobs)
        timer.start()
        try:
            for line in worker.stdout:
                if line.startswith("{"):
                    yield next(jobs), json.loads(line)
            if worker.wait() and timer.is_alive() and (job := next(jobs, None)):
                yield job, {"error": f"the process ended with status {worker.returncode}"}
        finally:
            timer.cancel()
            worker.kill()


def saved_results(path: Path, settings: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Those of the same settings, by name. A job that failed is tried again."""
    try:
        lines = map(json.loads, path.read_text().splitlines()) if path.exists() else ()
        return {one["name"]: one for one in lines if one["settings"] == settings and "error" not in one}
    except (ValueError, KeyError, TypeError):
        raise SystemExit(f"{path} is not a file of this benchmark's results. Give another --out.") from None


def in_words(result: dict[str, Any], results: dict[str, dict[str, Any]]) -> str:
    figures = {key: one for key, one in result.items() if key not in ("name", "settings", "machine")}
    ours = results.get(result["name"].replace("torch", "jax", 1), {})
    if ours is not result and "update_ms" in ours.keys() & result.keys():
        figures["our_speedup"] = result["update_ms"] / ours["update_ms"]
    words = (f"{key} {one:.3g}" if isinstance(one, float) else f"{key} {one}" for key, one in figures.items())
    return f"{result['name']}: {', '.join(words)}"


def main() -> int:
    started = time.monotonic()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", type=float, default=180, help="seconds within which it stops")
    parser.add_argument("--out", type=Path, default=Path("on_device.jsonl"), help="where results are added")
    parser.add_argument("--json", action="store_true", help="print each result as a line of JSON")
    parser.add_argument(
        "--cores", nargs="+", default=["transformer", "lstm"], choices=["transformer", "lstm"]
    )
    parser.add_argument("--inputs", nargs="+", default=["D", "V", "D+V"], choices=["D", "V", "D+V"])
    parser.add_argument("--games", type=int, default=12, help="games to train on. A third as many validate")
    parser.add_argument("--precision", default="float32", choices=["float32", "tensorfloat32", "bfloat16"])
    parser.add_argument("--rehearse", metavar="GPU", help="only compile, for an absent GPU such as h100")
    args = parser.parse_args()

    settings = {"games": args.games, "precision": args.precision, "rehearse": args.rehearse}
    results, machine, failed = saved_results(args.out, settings), None, False
    cells = [cell for cell in CELLS if cell.split()[0] in args.cores and cell.split()[1] in args.inputs]

    def left(stage: Stage) -> list[str]:
        jobs = (job for job in stage.jobs if job.startswith("jax") or not args.rehearse)
        return [job for job in jobs if stage.name(job) not in results]

    planned, budget = stages(cells), args.budget - 2  # a killed process takes time to end
    for at, stage in enumerate(planned):
        share = stage.ends_by if any(map(left, planned[at + 1 :])) else 1
        seconds = share * budget - (time.monotonic() - started)
        if not left(stage) or seconds <= 0:
            continue
        for job, measured in run_stage(stage._replace(jobs=left(stage)), settings, seconds):
            result = results[stage.name(job)] = {"name": stage.name(job), **measured, "settings": settings}
            with args.out.open("a") as file:
                print(json.dumps(result), file=file)
            elapsed = time.monotonic() - started
            print(
                json.dumps(result) if args.json else f"{elapsed:4.0f} s  {in_words(result, results)}",
                flush=True,
            )
            machine, failed = result.get("machine", machine), failed or "error" in result
    if remaining := {stage.name(job) for stage in planned for job in left(stage)}:
        print(f"{len(remaining)} jobs did not fit in the budget. Run it again to go on.", file=sys.stderr)
    print(f"Synthetic games, {args.precision}{f'; {machine}' if machine else ''}.", file=sys.stderr)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
