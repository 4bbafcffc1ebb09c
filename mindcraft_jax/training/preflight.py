"""Checks settings before a run begins. Nothing here writes, so a refusal leaves every folder as it was."""

from collections.abc import Iterable
from functools import cache

import jax
from etils import epath
from jax.sharding import Mesh

from mindcraft_jax.config.config import Config
from mindcraft_jax.data.feed import bytes_of
from mindcraft_jax.encoders.cache import TextMemory
from mindcraft_jax.models.network import Network
from mindcraft_jax.runs.folder import RunFolder, with_absolute_paths
from mindcraft_jax.training.checkpoints import inherited_arrays
from mindcraft_jax.training.devices import check_fits, make_mesh, memory_bytes
from mindcraft_jax.training.optimizer import check_frozen


def check_model(config: Config, mesh: Mesh) -> None:
    """Refuses a mistaken model, or one far too large, without compiling anything."""
    shapes = Network(config, text_width=1).shapes
    check_frozen(config, shapes.params)
    # Weights, gradients and Adam's two moments.
    check_fits(f"A model of width {config.width}", 4 * bytes_of(shapes), memory_bytes(mesh))


def check_configs(configs: Iterable[Config], text_cache: epath.Path) -> None:
    """Refuses a mistaken model, a text encoder that does not load, or an `init_from` that does not fit."""

    @cache
    def text_width(encoder: str, pooling: str) -> int:
        return TextMemory(encoder, text_cache, pooling).vectors([]).width

    for config in map(with_absolute_paths, configs):
        check_model(config, make_mesh(1, jax.local_devices()))
        width = text_width(config.text_encoder, config.text_pooling) if config.uses_dialogue else 0
        if config.init_from:
            inherited_arrays(RunFolder(config.init_from), Network(config, width).shapes)
