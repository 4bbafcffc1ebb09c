"""Checks settings before a run begins. Nothing here writes, so a refusal leaves every folder as it was."""

from collections.abc import Iterable

import jax
from etils import epath
from jax.sharding import Mesh

from mindcraft_jax.config.config import Config
from mindcraft_jax.data.encoding import text_source
from mindcraft_jax.data.feed import bytes_of
from mindcraft_jax.models.network import Network
from mindcraft_jax.runs.code import Code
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
    widths: dict[tuple, int] = {}
    for config in map(with_absolute_paths, configs):
        Code.running(config)  # reads the source as the model is imported, before the user can edit it again
        check_model(config, make_mesh(1, jax.local_devices()))
        encoder = (config.text_encoder, config.text_pooling, config.trains_text)
        if config.uses_dialogue and encoder not in widths:
            widths[encoder] = text_source(config, text_cache).vectors([]).width
        width = widths[encoder] if config.uses_dialogue else 0
        if config.init_from:
            inherited_arrays(RunFolder(config.init_from), Network(config, width).shapes, config)
