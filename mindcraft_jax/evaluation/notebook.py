"""A trained model and its batches, for a notebook or a training loop of one's own."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
from etils import epath

from mindcraft_jax.config.config import Config
from mindcraft_jax.data.batch import Example
from mindcraft_jax.data.encoding import ViewEncoder
from mindcraft_jax.data.prepared import PreparedData
from mindcraft_jax.data.sizes import Size
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.views import View
from mindcraft_jax.models.interfaces import Model
from mindcraft_jax.models.network import Network
from mindcraft_jax.runs.ancestry import lineage
from mindcraft_jax.runs.folder import Ancestor, RunFolder, RunRecord
from mindcraft_jax.training import weights_file
from mindcraft_jax.training.checkpoints import load_best
from mindcraft_jax.training.dependencies import check_export, check_pins


def load_model(source: epath.PathLike) -> Model:
    """Gives a trained model as a Flax NNX module, in evaluation mode.

    Args:
        source: A run folder, whose best weights are used, or a file that `export_weights` wrote.
    """
    return _load(source)[1]


def _load(source: epath.PathLike) -> tuple[RunRecord, Model]:
    """Loads a model and its record, whose `ancestors` begin with the run itself."""
    record = _record(source)
    network = Network(record.config, record.text_width)
    if _is_file(source):
        weights = weights_file.read_export_weights(source, network)
        check_export(record, source)
    else:
        check_pins(folder := RunFolder(source))
        record, weights = replace(folder.record, ancestors=lineage(folder)), load_best(folder, network)
    return record, network.model(jax.tree.map(jnp.asarray, weights))


def batches(
    source: Config | epath.PathLike,
    data_dir: epath.PathLike,
    *,
    split: str = "train",
    batch_size: int | None = None,
    shuffle_seed: int | None = None,
) -> Iterator[Example]:
    """Makes one pass over the views that have answers, and yields each `(batch, targets)`.

    Args:
        source: A config, or a run folder or exported file that has one.
        data_dir: The dataset that `build` wrote.
        split: `train`, `validation` or `test`.
        batch_size: Player views in a batch. The default is the config's.
        shuffle_seed: Shuffles the views. Without it, they come in the dataset's order.
    """
    config = source if isinstance(source, Config) else _record(source).config
    rows = config.batch_size if batch_size is None else batch_size
    if rows < 1:
        raise MindCraftError(f"batch_size must be at least 1, not {rows}.")
    data = PreparedData(data_dir)
    feed = data.feed(config, data.dataset.games(split), training=split == "train")
    views = list(feed.views)
    if not views:
        raise MindCraftError(f"The {split} split of {data.path} has no answers for {', '.join(config.task)}.")
    if shuffle_seed is not None:
        views = [views[at] for at in np.random.default_rng(shuffle_seed).permutation(len(views))]
    rows = min(rows, len(views))
    return (_stack(views[at : at + rows], rows, feed.encoder, config) for at in range(0, len(views), rows))


def export_weights(workdir: epath.PathLike, file: weights_file.File, *, model: Model | None = None) -> None:
    """Writes a run's config and best weights to one safetensors file.

    Args:
        workdir: The run's folder.
        file: The file to write. An earlier export is replaced, and any other file is not.
        model: A model whose weights are stored instead, such as one that you trained further.
    """
    record, stored = _load(workdir)
    if model is not None:  # it may have been trained on any games since
        record = replace(record, ancestors=[Ancestor("", None, {}), *record.ancestors])
    network = Network(record.config, record.text_width)
    weights_file.write_export(file, record, network.weights_of(stored if model is None else model))


def _stack(views: Sequence[View], rows: int, encoder: ViewEncoder, config: Config) -> Example:
    """Encodes views as one batch. Blank views fill a short one, so that it needs no program of its own."""
    size = Size.covering(map(encoder.size, views))
    examples = [encoder.encode(view, size) for view in views] + [encoder.blank(size)] * (rows - len(views))
    batch, targets = jax.tree.map(lambda *leaves: jnp.asarray(np.concatenate(leaves)), *examples)
    return Example(batch, {task: targets[task] for task in config.task})


def _is_file(source: epath.PathLike) -> bool:
    return str(source).lower().endswith(weights_file.SUFFIX) or weights_file.is_export(source)


def _record(source: epath.PathLike) -> RunRecord:
    return weights_file.read_export_record(source) if _is_file(source) else RunFolder(source).record
