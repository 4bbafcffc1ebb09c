"""Worker: runs `mindcraft train paper_transformer` on D+V for some steps. Prints the time and memory used."""

import json
import sys
import tempfile
import time
from collections.abc import Sequence
from unittest import mock


def main(data_dir: str, steps: int) -> None:
    started = time.perf_counter()
    from benchmarks.workload import TEXT_ENCODER, peak_host_megabytes
    from mindcraft_jax import tune_process

    tune_process()
    from mindcraft_jax.cli._main import main as mindcraft
    from mindcraft_jax.training import train
    from mindcraft_jax.training.run import Run

    count_updates = Run.count_updates

    def stop_in_time(run: Run, losses: Sequence[float], seconds: float) -> None:
        count_updates(run, losses, seconds)
        if run.progress.step >= steps:
            print(
                json.dumps(
                    {"seconds": time.perf_counter() - started, "host_megabytes": peak_host_megabytes()}
                )
            )
            raise SystemExit

    with (
        tempfile.TemporaryDirectory() as workdir,
        mock.patch.object(Run, "count_updates", stop_in_time),
        mock.patch.object(train, "UPDATES_PER_SYNC", min(steps, train.UPDATES_PER_SYNC)),
    ):
        settings = [f"text_encoder={TEXT_ENCODER}", "early_stopping=false"]
        raise SystemExit(
            mindcraft(["train", "paper_transformer", "--data-dir", data_dir, "--workdir", workdir, *settings])
        )


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
