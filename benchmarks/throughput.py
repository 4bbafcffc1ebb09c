"""Times this package beside plain PyTorch for each core and input of Table 2. Needs the `torch` extra."""

import argparse
import itertools
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

sys.path[0] = str(Path(__file__).resolve().parents[1])

from benchmarks.workers import in_turns
from benchmarks.workload import processor, synthetic_games
from mindcraft_jax.tasks.formatting import align

COLUMNS = {
    "core": "Core",
    "inputs": "Inputs",
    "train_rate": "Train",
    "baseline_train_rate": "PyTorch",
    "speedup": "Speed-up",
    "skipped_cnn_train_rate": "PyTorch, no CNN",
    "skipped_cnn_speedup": "Speed-up",
    "evaluation_rate": "Evaluate",
    "baseline_evaluation_rate": "PyTorch",
    "compile_seconds": "Compile s",
    "peak_megabytes": "Peak MB",
    "baseline_peak_megabytes": "PyTorch",
}


def measure(core: str, inputs: str, args: argparse.Namespace, scratch: Path) -> dict[str, Any]:
    game_seconds = 2 * sum(game.seconds for game in synthetic_games(args.games))
    settings = (
        f"core={core}",
        f"inputs={inputs}",
        f"precision={args.precision}",
        f"epochs={args.epochs + 1}",
    )
    cold_cache = scratch / f"cache-{core}-{inputs}"
    torch = ("time_torch", core, inputs, args.games, args.precision, f"--turns={args.epochs}")
    workers = [("time_jax", scratch / "data", *settings, f"--seeds={args.seeds}"), torch]
    ours, baseline, *no_cnn = in_turns(workers + [(*torch, "--skip-cnn")] * (inputs == "D"), cold_cache)
    if (ours["device"] == "cpu") != (baseline["device"] == "cpu"):
        print(f"warning: JAX is on {ours['device']}, but PyTorch on {baseline['device']}", file=sys.stderr)
    cell = {"core": core, "inputs": inputs, "speedup": baseline["epoch_seconds"] / ours["epoch_seconds"]}
    for prefix, side in (("", ours), ("baseline_", baseline)):
        cell |= {
            f"{prefix}train_rate": game_seconds / side["epoch_seconds"],
            f"{prefix}evaluation_rate": game_seconds / side["evaluation_seconds"],
            f"{prefix}peak_megabytes": side["device_megabytes"] or side["host_megabytes"],
            f"{prefix}device": side["device"],
        }
    if no_cnn:
        skipped = no_cnn[0]["epoch_seconds"]
        cell |= {
            "skipped_cnn_train_rate": game_seconds / skipped,
            "skipped_cnn_speedup": skipped / ours["epoch_seconds"],
        }
    return cell | {
        "compile_seconds": ours["compile_seconds"],
        "precision": args.precision,
        "seeds": args.seeds,
    }


def shown(value: object) -> object:
    return (
        f"{value:,.0f}"
        if isinstance(value, float) and value >= 100
        else f"{value:.1f}"
        if isinstance(value, float)
        else value
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print a line of JSON a cell")
    parser.add_argument(
        "--cores", nargs="+", default=["transformer", "lstm"], choices=["transformer", "lstm", "gru"]
    )
    parser.add_argument("--inputs", nargs="+", default=["D", "V", "D+V"], choices=["D", "V", "D+V"])
    parser.add_argument("--games", type=int, default=3, help="games an epoch, two views each")
    parser.add_argument("--epochs", type=int, default=3, help="timed epochs, after the one that compiles")
    parser.add_argument(
        "--seeds", type=int, default=1, help="seeds to train, one after another; rates are their mean"
    )
    parser.add_argument(
        "--precision",
        default="float32",
        choices=["float32", "tensorfloat32", "bfloat16"],
        help="of both sides",
    )
    args = parser.parse_args()
    from benchmarks.synthetic_dataset import build_synthetic

    cells = []
    with tempfile.TemporaryDirectory() as scratch:
        build_synthetic(synthetic_games(args.games), Path(scratch, "data"))
        for core, inputs in itertools.product(args.cores, args.inputs):
            print(f"Timing {core}, {inputs}", file=sys.stderr)
            cells.append(measure(core, inputs, args, Path(scratch)))
            if args.json:
                print(json.dumps(cells[-1]), flush=True)
    if not args.json:
        print(
            align(
                [list(COLUMNS.values()), *([shown(cell.get(key, "-")) for key in COLUMNS] for cell in cells)]
            )
        )
        print(f"Rates are seconds of game a second, on synthetic games. {cells[0]['device']}; {processor()}.")


if __name__ == "__main__":
    main()
