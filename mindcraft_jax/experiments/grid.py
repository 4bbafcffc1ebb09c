"""A sweep's settings: a grid of configs, its seeds, and a worker's share of them."""

import itertools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mindcraft_jax.config import Config
from mindcraft_jax.config_files import make_config, typed
from mindcraft_jax.errors import MindCraftError


@dataclass(frozen=True)
class Setting:
    values: Mapping[str, str]
    """Its place on each axis of the grid."""
    config: Config

    @property
    def name(self) -> str:
        """Its folder's name."""
        parts = (re.sub(r"[^\w+.-]", "-", f"{key}-{value}") for key, value in self.values.items())
        return "_".join(parts) or "default"


@dataclass(frozen=True)
class Grid:
    settings: tuple[Setting, ...]
    seeds: range
    shard: tuple[int, int]
    together: int | None
    """How many seeds to train in one program; None leaves it to the platform."""

    def share(self) -> list[tuple[Setting, list[int]]]:
        """This worker's runs. Settings stay whole where there are enough, so that compiled code is shared."""
        index, workers = self.shard
        whole = len(self.settings) >= workers
        share = [
            (
                setting,
                [
                    seed
                    for n, seed in enumerate(self.seeds, at * len(self.seeds))
                    if (at if whole else n) % workers == index
                ],
            )
            for at, setting in enumerate(self.settings)
        ]
        return [(setting, seeds) for setting, seeds in share if seeds]


def make_grid(file_settings: Mapping[str, Any], overrides: Mapping[str, Any]) -> Grid:
    """An override of one of the grid's keys replaces that axis, and `grid.KEY=a,b` adds one."""
    fixed, changed = dict(file_settings), {}
    axes = typed("grid", fixed.pop("grid", {}), dict)
    for key, value in overrides.items():
        if key in axes or key.startswith("grid."):
            axes[key.removeprefix("grid.")] = value
        else:
            changed[key] = value
    if "seed" in axes:
        raise MindCraftError("Seeds are not an axis of the grid: use seeds=N, which counts up from seed=.")
    layers = (fixed, changed)
    seeds, together = take_count("seeds", *layers) or 1, take_count("together", *layers)
    shard = _parse_shard(changed.pop("shard", fixed.pop("shard", "0/1")))

    places = itertools.product(*(_axis(key, values) for key, values in axes.items()))
    points = [dict(zip(axes, place, strict=True)) for place in places]
    settings = tuple(Setting(values, make_config(*layers, values)) for values in points)
    if len({setting.name for setting in settings}) < len(settings):
        raise MindCraftError("Two settings of the grid would share a folder. Is a value listed twice?")
    first = settings[0].config.seed
    return Grid(settings, range(first, first + seeds), shard, together)


def take_count(key: str, *layers: dict[str, Any]) -> int | None:
    """Removes a setting that is an experiment's and not a run's. The last layer that has it wins."""
    counts = [typed(key, layer.pop(key), int) for layer in layers if key in layer]
    if counts and counts[-1] < 1:
        raise MindCraftError(f"{key} must be at least 1, not {counts[-1]}.")
    return counts[-1] if counts else None


def _axis(key: str, given: Any) -> list[str]:
    values = given if isinstance(given, list | tuple) else str(given).strip("[]").split(",")
    if not values:
        raise MindCraftError(f"The grid has no values for {key}.")
    return ["+".join(value) if isinstance(value, list | tuple) else str(value).strip() for value in values]


def _parse_shard(text: Any) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/([1-9]\d*)", str(text))
    if not match or int(match[1]) > int(match[2]):
        raise MindCraftError(f"shard is written i/n, for worker i of n, not {text!r}.")
    # Worker n is worker 0, so that counting from 0 and from 1 both cover every run.
    return int(match[1]) % int(match[2]), int(match[2])
