"""Times a second of live inference, 30 minutes into a game, for full-size models on dialogue and video."""

import sys
import tempfile
import time
from pathlib import Path

sys.path[0] = str(Path(__file__).resolve().parents[1])

import jax
import numpy as np

from benchmarks.workload import TEXT_ENCODER, processor
from mindcraft_jax import Belief, LiveObserver, load_config, tune_process
from mindcraft_jax.encoders.encoders import load_text_encoder
from mindcraft_jax.models.network import Network
from mindcraft_jax.runs.folder import RunFolder, RunRecord
from mindcraft_jax.training.checkpoints import best_checkpoints

CONFIGS = {
    core: load_config("transformer", core=core, text_encoder=TEXT_ENCODER)
    for core in ("lstm", "gru", "transformer")
}
CONFIGS["grounded"] = load_config("grounded", inputs="D+V")
POPUP = {
    "status": Belief("self", "OBSIDIAN"),
    "knowledge": Belief("other", "RED_WOOL"),
    "task": Belief("self"),
}


def main() -> None:
    tune_process()
    frame = np.random.default_rng(0).integers(0, 256, (720, 1280, 3), np.uint8)
    for name, config in CONFIGS.items():
        with tempfile.TemporaryDirectory() as scratch:
            folder, width = RunFolder(scratch), load_text_encoder(config.text_encoder).width
            best_checkpoints(folder).save(
                0, jax.jit(Network(config, width).initialise)(jax.random.key(0)), {}
            )
            folder.write_record(RunRecord(config, width, None))
            observer = LiveObserver(scratch, player=1)
        observer.see(1799, frame)
        seconds = []
        for second in range(1800, 1900):
            started = time.perf_counter()
            observer.see(second, frame)
            observer.hear(second, 2, f"I need {second} more lime")
            observer.ask(second, **POPUP)
            seconds.append(time.perf_counter() - started)
        median, slowest = 1000 * np.percentile(seconds, [50, 100])
        print(
            f"{name}: a frame, a line and a question take {median:.0f} ms (slowest of 100: {slowest:.0f} ms)"
        )
    print(f"{processor()}. BERT's time for a new line is not included.")


if __name__ == "__main__":
    main()
