"""Which games have shaped a run's weights, along its whole chain of `init_from`. Imports no JAX."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from mindcraft_jax.data.dataset import Dataset
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.settings.config import Config
from mindcraft_jax.training.run_folder import Ancestor, DataRecord, RunFolder


def lineage(folder: RunFolder, dataset: Dataset | None = None, _later: Sequence[str] = ()) -> list[Ancestor]:
    """The run itself, then its ancestors. `dataset` may be the dataset that one of them was trained on."""
    record, path = folder.record, str(folder.path)
    if record.dataset is None:
        exported, *earlier = record.ancestors or [Ancestor(path, None, {})]
        return [replace(exported, path=path), *earlier]
    digests = _digests_now(record.dataset, dataset) or record.dataset.digests
    chosen_by = record.dataset.validation_games if record.chooses_checkpoint else ()
    itself = Ancestor(
        path,
        {name: digests.get(name) for name in record.dataset.training_games},
        {name: digests.get(name) for name in chosen_by},
    )
    return [itself, *(record.ancestors or ancestors_of(record.config, dataset, (*_later, path)))]


def ancestors_of(
    config: Config, dataset: Dataset | None = None, _later: Sequence[str] = ()
) -> list[Ancestor]:
    """The runs along a config's chain of `init_from`, read from their folders as they are now."""
    if not config.init_from:
        return []
    parent = RunFolder(config.init_from)
    if str(parent.path) in _later or not parent.holds_a_run():
        return [Ancestor(str(parent.path), None, {})]
    return lineage(parent, dataset, _later)


def _digests_now(data: DataRecord, dataset: Dataset | None) -> Mapping[str, str]:
    """From the run's dataset, if that is still to be had. Earlier releases stored none, or stricter ones."""
    if dataset and dataset.fingerprint == data.fingerprint:
        return dataset.content_digests
    with suppress(MindCraftError):
        if (stored := Dataset(data.path)).fingerprint == data.fingerprint:
            return stored.content_digests
    return {}
