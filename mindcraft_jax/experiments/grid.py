"""A sweep's settings: a grid of configs, its seeds, and a worker's share of them."""

import itertools
import logging
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from mindcraft_jax.config.config import Config
from mindcraft_jax.config.conversion import typed
from mindcraft_jax.config.files import flattened, make_config, warn_of_unused
from mindcraft_jax.config.unused import why_unused
from mindcraft_jax.errors import MindCraftError

# Every worker looks at every run's folder before it starts, so a mistyped count would look like a hang.
MAX_RUNS = 10_000

_T = TypeVar("_T")
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Setting:
    values: Mapping[str, str]
    """The setting's value on each axis of the grid."""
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
    """This worker's index, and the number of workers."""
    together: int | None
    """The most runs in progress at once in a process. None gives each device one."""
    folds: int | None
    """None scores the dataset's own splits."""

    def share(self) -> list[tuple[Setting, list[int]]]:
        """Returns this worker's settings, each with its seeds."""
        groups = worker_share([[(one, seed) for seed in self.seeds] for one in self.settings], *self.shard)
        return [(group[0][0], [seed for _, seed in group]) for group in groups if group]


def worker_share(groups: Sequence[Sequence[_T]], index: int, count: int) -> list[list[_T]]:
    """Returns the jobs of worker `index` out of `count`.

    Groups stay whole if they divide evenly among the workers, so that each compiles less.
    """
    if len(groups) % count == 0:
        return [list(group) for group in groups[index::count]]
    turns = itertools.cycle(range(count))
    return [[job for job in group if next(turns) == index] for group in groups]


def make_grid(file_settings: Mapping[str, Any], overrides: Mapping[str, Any]) -> Grid:
    """Makes a sweep's grid from a file's settings and the overrides.

    An override of one of the grid's keys replaces that axis, and `grid.KEY=a,b` adds one.
    """
    fixed, changed = dict(file_settings), {}
    axes = flattened(typed("grid", fixed.pop("grid", {}), dict))
    for key, value in flattened(overrides).items():
        if key == "grid":
            axes |= flattened(typed(key, value, dict))
        elif key in axes or key.startswith("grid."):
            axes |= flattened({key.removeprefix("grid."): value})
        else:
            changed[key] = value
    for key in sorted(changed.keys() & axes.keys()):
        _log.warning("%s=%s is overridden: %s is an axis of the grid.", key, changed[key], key)
    if "seed" in axes:
        raise MindCraftError("Seeds are not an axis of the grid: use seeds=N, which counts up from seed=.")
    layers = (fixed, changed)
    seeds, together = take_count("seeds", *layers) or 1, take_count("together", *layers)
    folds = take_count("folds", *layers)
    shard = _parse_shard(changed.pop("shard", fixed.pop("shard", "0/1")))

    axes = {key: _axis(key, values) for key, values in axes.items()}
    check_run_count(math.prod(map(len, axes.values())), seeds)
    points = [dict(zip(axes, place, strict=True)) for place in itertools.product(*axes.values())]
    settings = tuple(Setting(values, make_config(*layers, values)) for values in points)
    if len({setting.name for setting in settings}) < len(settings):
        raise MindCraftError("Two settings of the grid would share a folder. Is a value listed twice?")
    whole_axes = {key: ",".join(values) for key, values in axes.items()}
    configs = [setting.config for setting in settings]
    for key, values in axes.items():
        if len(values) > 1 and (reason := why_unused(key, whole_axes[key], configs)):
            raise MindCraftError(
                f"Every setting along the grid's axis {key} would be the same, because it {reason}. "
                f"Leave it out of the grid, or give it one value: {key}={values[0]}."
            )
    warn_of_unused((*layers, whole_axes), configs)
    first = settings[0].config.seed
    return Grid(settings, range(first, first + seeds), shard, together, folds)


def check_run_count(settings: int, seeds: int, runs_per_seed: int = 1) -> None:
    if settings * seeds * runs_per_seed > MAX_RUNS:
        asked = f"seeds={seeds}" + f" at {runs_per_seed:,} runs a seed" * (runs_per_seed > 1)
        each = f"{settings:,} settings with {asked} are" if settings > 1 else f"{asked} is"
        raise MindCraftError(
            f"{each} more than the {MAX_RUNS:,} runs that one command takes. "
            "If that is meant, divide them among several, each with its own --workdir."
        )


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
    return [
        "+".join(map(str, value)) if isinstance(value, list | tuple) else str(value).strip()
        for value in values
    ]


def _parse_shard(text: Any) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/([1-9]\d*)", str(text))
    if not match or int(match[1]) > int(match[2]):
        raise MindCraftError(f"shard is written i/n, for worker i of n, not {text!r}.")
    # Worker n is worker 0, so that counting from 0 and from 1 both cover every run.
    return int(match[1]) % int(match[2]), int(match[2])
