"""The weights that a run folder offers to evaluation and fine-tuning."""

import logging

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.models.network import Network, Weights
from mindcraft_jax.training.checkpoints import Checkpoints
from mindcraft_jax.training.run_folder import RunFolder

_log = logging.getLogger(__name__)


def best_checkpoints(folder: RunFolder) -> Checkpoints:
    """Numbered by epoch."""
    return Checkpoints(folder.checkpoints / "best", keep=1)


def load_best(folder: RunFolder, network: Network) -> Weights:
    restored = best_checkpoints(folder).restore(network.shapes)
    if restored is None:
        raise MindCraftError(f"{folder.path} has no checkpoint of a whole epoch yet.")
    return restored[0]


def start_from(source: RunFolder, fresh: Weights) -> Weights:
    """`fresh`, with every array that the source run has under the same name."""
    trained = load_best(source, Network(source.record.config, source.record.text_width))
    available, wanted = trained.params | trained.stats, fresh.params | fresh.stats
    shared = wanted.keys() & available.keys()
    if not shared:
        raise MindCraftError(f"init_from={source.path}: that run's model shares no weight with this one.")
    for name in sorted(shared):
        if available[name].shape != wanted[name].shape:
            raise MindCraftError(
                f"init_from={source.path}: {name} has the shape {available[name].shape} there and "
                f"{wanted[name].shape} here. Use that run's core, width and text encoder."
            )
    if new := sorted({name.rpartition("/")[0] or name for name in wanted.keys() - shared}):
        _log.info("Not in %s, so newly initialised: %s", source.path, ", ".join(new))
    return Weights._make({name: available.get(name, array) for name, array in part.items()} for part in fresh)
