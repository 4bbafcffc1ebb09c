"""Worker: times this package's real training loop and evaluation. Prints one line of JSON."""

import argparse
import json
import statistics
import tempfile
import time
from dataclasses import replace
from typing import Any
from unittest import mock

import mindcraft_jax
from benchmarks.workers import end_turn
from benchmarks.workload import TEXT_ENCODER, peak_host_megabytes
from mindcraft_jax.config.files import parse_overrides


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir")
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--seeds", type=int, default=1)
    args = parser.parse_args()
    mindcraft_jax.tune_process()
    import jax

    from mindcraft_jax.data.prepared import PreparedData
    from mindcraft_jax.evaluation.trained import TrainedModel
    from mindcraft_jax.experiments.single_run import train
    from mindcraft_jax.runs.folder import RunFolder
    from mindcraft_jax.runs.metrics_log import read_metrics
    from mindcraft_jax.training.programs import Program
    from mindcraft_jax.training.run import Run

    settings = {"text_encoder": TEXT_ENCODER, "early_stopping": False} | parse_overrides(args.overrides)
    config = mindcraft_jax.load_config("paper_transformer", **settings)
    data = PreparedData(args.data_dir)
    games = data.dataset.games("train")
    end_epoch = Run.end_epoch

    def end_epoch_and_turn(run: Run, *arguments: Any) -> None:
        end_epoch(run, *arguments)
        if run.config.seed == 0:
            end_turn()

    prepare, compiling = Program.prepare, []

    def timed_prepare(program: Program, batches: Any) -> None:
        started = time.perf_counter()
        prepare(program, batches)
        compiling.append(time.perf_counter() - started)

    with (
        tempfile.TemporaryDirectory() as scratch,
        mock.patch.object(Run, "end_epoch", end_epoch_and_turn),
        mock.patch.object(Program, "prepare", timed_prepare),
    ):
        folders = [RunFolder(f"{scratch}/{seed}") for seed in range(args.seeds)]
        for seed, folder in enumerate(folders):
            train(replace(config, seed=seed), args.data_dir, folder.path)
        later = [line["seconds"] for folder in folders for line in read_metrics(folder)[1:]]
        peak = peak_host_megabytes()
        model, feed = TrainedModel(folders[0].path), data.feed(config, games)
    for _ in range(2):  # the first compiles
        started = time.perf_counter()
        model.predict(feed)
        evaluation = time.perf_counter() - started
    device, epoch = jax.devices()[0], statistics.mean(later)
    measured = {
        "epoch_seconds": epoch,
        "evaluation_seconds": evaluation,
        "compile_seconds": sum(compiling),
        "host_megabytes": peak,
        "device_megabytes": (device.memory_stats() or {}).get("peak_bytes_in_use", 0) / 1e6,
        "device": device.device_kind,
    }
    print(json.dumps(measured))


if __name__ == "__main__":
    main()
