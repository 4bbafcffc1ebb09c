"""The estimate for a whole sweep, as JSON and as a table."""

import logging
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import humanize
import jax
from etils import epath

from mindcraft_jax.config.config import Config
from mindcraft_jax.data.dataset import Dataset
from mindcraft_jax.data.encoding import text_source
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.experiments.estimation.assumed_games import LONGEST_STEPS, MEAN_STEPS, assumed_games
from mindcraft_jax.experiments.estimation.chips import CHIPS
from mindcraft_jax.experiments.estimation.estimate import Estimator
from mindcraft_jax.experiments.grid import Grid
from mindcraft_jax.tasks.formatting import align

_BERT_LARGE_WIDTH = 1024

_log = logging.getLogger(__name__)


def estimate_grid(
    grid: Grid, chip: str, device: jax.Device, data_dir: epath.PathLike | None
) -> dict[str, Any]:
    dataset = Dataset(data_dir) if data_dir else None
    games = (dataset.games("train"), dataset.games("validation")) if dataset else assumed_games()
    estimator = Estimator(CHIPS[chip], device, *games)
    rows: list[dict[str, Any]] = []
    notes = [
        "This is an estimate from the compiler, not a timing. It counts arithmetic and memory traffic, for "
        "the fewest epochs that early stopping allows. Compiling, launching kernels and reading come on top."
    ]
    if not dataset:
        notes.append(
            f"It assumes {len(games[0])} training games of the paper's lengths "
            f"(mean {MEAN_STEPS} s, longest {LONGEST_STEPS:,})."
        )
    for setting, seeds in grid.share():
        _log.info("Estimating %s", setting.name)
        if (width := _text_width(setting.config, dataset)) is None:
            width = _BERT_LARGE_WIDTH
            notes.append(f"It assumes that {setting.config.text_encoder} gives {width:,} numbers a line.")
        run = estimator.estimate(setting.config, width)
        hours = None if run.hours is None else run.hours * len(seeds)
        padding = run.padded_steps / run.needed_steps
        rows.append(
            {"name": setting.name, "runs": len(seeds), "hours": hours, "padding": padding} | asdict(run)
        )

    def steps(key: str) -> float:
        return sum(row[key] * row["epochs"] * row["runs"] for row in rows)

    return {
        "estimate": True,
        "device": chip,
        "fits": all(row["fits"] for row in rows),
        "peak_bytes": max((row["peak_bytes"] for row in rows), default=0),
        "usable_bytes": CHIPS[chip].usable_bytes,
        "padding": steps("padded_steps") / steps("needed_steps") if rows else 1.0,
        "hours": None if any(row["hours"] is None for row in rows) else sum(row["hours"] for row in rows),
        "programs": len(estimator.programs),
        "disk_bytes": sum(row["disk_bytes"] * row["runs"] for row in rows),
        "settings": rows,
        "notes": list(dict.fromkeys(notes)),
    }


def summary_table(summary: dict[str, Any]) -> str:
    def cells(part: dict[str, Any]) -> list[str]:
        hours = (
            "-" if part["hours"] is None else format(part["hours"], ".2g" if part["hours"] < 1 else ",.1f")
        )
        held = humanize.naturalsize(part["peak_bytes"])
        return ["yes" if part["fits"] else "NO", held, f"{part['padding']:.2f}", hours]

    rows = [[row["name"], row["runs"], *cells(row)] for row in summary["settings"]]
    if len(rows) > 1:
        rows.append(["All", sum(row["runs"] for row in summary["settings"]), *cells(summary)])
    room = f"On one {summary['device']}, with {humanize.naturalsize(summary['usable_bytes'])} to use:"
    table = align([["Setting", "Runs", "Fits", "Held", "Padding", "Least hours"], *rows])
    disk = humanize.naturalsize(summary["disk_bytes"])
    totals = f"It compiles {summary['programs']} programs, and its checkpoints take {disk}."
    advice = "To make it fit, lower batch_size or width, or use precision=bfloat16."
    return "\n".join([room, table, totals if summary["fits"] else advice, *summary["notes"]])


def _text_width(config: Config, dataset: Dataset | None) -> int | None:
    """Returns the text encoder's width, or None if the encoder cannot be loaded offline."""
    if not config.uses_dialogue:
        return 0
    if config.text_encoder == Config().text_encoder:
        return _BERT_LARGE_WIDTH
    with suppress(MindCraftError):
        return text_source(config, dataset and dataset.text_cache_dir).vectors([]).width
    return None
