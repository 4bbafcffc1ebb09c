"""Runs one sweep with the CPU's kernel options and with a GPU's, on the devices at hand, and compares them.

Usage: both_kernels.py CONFIG DATA_DIR [key=value ...]
"""

import json
import os
import sys
import tempfile
from pathlib import Path
from unittest import mock

sys.path[0] = str(Path(__file__).resolve().parents[1])
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "2")

import jax
import numpy as np

from mindcraft_jax import sweep, tune_process
from mindcraft_jax.config.files import parse_overrides
from mindcraft_jax.kernel_options import KERNEL_OPTIONS
from mindcraft_jax.training import programs


def swept(platform: str, config: str, data_dir: str, *overrides: str) -> tuple[np.ndarray, list[dict]]:
    """Every run's loss in each epoch, and every prediction."""
    programs._cached_programs.cache_clear()
    with (
        tempfile.TemporaryDirectory() as root,
        mock.patch.dict(KERNEL_OPTIONS, {jax.default_backend(): KERNEL_OPTIONS[platform]}),
    ):
        results = sweep(config, data_dir, root, **parse_overrides(overrides))
        if results.failures:
            raise SystemExit(results)

        def lines(pattern: str) -> list[dict]:
            files = sorted(Path(root).glob(f"*/seed*/{pattern}"))
            return [json.loads(line) for file in files for line in file.read_text().splitlines()]

        losses = [line["loss"] for line in lines("metrics.jsonl")]
        return np.array(losses), lines("evaluation/*/predictions.jsonl")


def main() -> None:
    if len(sys.argv) < 3:
        raise SystemExit(__doc__)
    tune_process()
    (losses, predictions), (other_losses, others) = (
        swept(platform, *sys.argv[1:]) for platform in ("cpu", "gpu")
    )
    pairs, gaps = list(zip(predictions, others, strict=True)), abs(other_losses / losses - 1)
    same = sum(one["predicted"] == other["predicted"] for one, other in pairs)
    apart = [
        abs(p - other["probabilities"][answer])
        for one, other in pairs
        for answer, p in one["probabilities"].items()
    ]
    print(f"On {jax.device_count()} x {jax.devices()[0].device_kind}:")
    print(
        f"{len(gaps)} losses differ by a relative {np.median(gaps):.1e} (median), at most {gaps.max():.1e}."
    )
    print(
        f"{same} of {len(pairs)} predictions are the same. Probabilities differ by {max(apart):.1e} at most."
    )


if __name__ == "__main__":
    main()
