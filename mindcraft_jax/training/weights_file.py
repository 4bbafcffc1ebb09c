"""A model in one safetensors file, with its config. `docs/reference/notebooks.md` gives the layout."""

import json
import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from mindcraft_jax import storage
from mindcraft_jax.config.config import Config
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.formats.textfiles import refuse_lfs_pointer
from mindcraft_jax.models.network import Network, Weights
from mindcraft_jax.models.text_training import is_lora_base
from mindcraft_jax.runs.folder import AcceptedChange, Ancestor, RunRecord
from mindcraft_jax.runs.migration import upgrade_arrays, upgrade_record
from mindcraft_jax.runs.pins import Pin

FORMAT_VERSION = 2
SUFFIX = ".safetensors"
_METADATA_KEY = "mindcraft_jax"

File = str | os.PathLike[str]


def is_export(file: File) -> bool:
    return _header(file) is not None


def write_export(file: File, record: RunRecord, weights: Weights) -> None:
    """Writes weights and their config to a file. The record's `ancestors` must be their whole lineage."""
    path = Path(file).expanduser()
    if storage.is_remote(file) or path.suffix.lower() != SUFFIX:
        raise MindCraftError(f"Weights are exported to a local file whose name ends in {SUFFIX}, not {file}.")
    if path.exists() and not is_export(path):
        raise MindCraftError(f"{file} exists, and is not an export of this program. Choose another name.")
    arrays = {name: np.array(array, order="C") for name, array in _stored(weights).items()}
    _check_fit(arrays, Network(record.config, record.text_width), "The model is not the run's")
    header = {
        "format_version": FORMAT_VERSION,
        "config": asdict(replace(record.config, init_from="")),
        "text_width": record.text_width,
        "simulated": record.dataset and record.dataset.simulated,
        # Without the folders' paths, which are the exporter's own business.
        "lineage": [asdict(replace(one, path=Path(one.path).name)) for one in record.ancestors],
        "pins": {key: asdict(pin) for key, pin in record.pins.items()},
        "accepted": list(map(asdict, record.accepted)),
    }
    content = safetensors.numpy.save(arrays, {_METADATA_KEY: json.dumps(header)})
    storage.write_atomically(storage.absolute(path), content)


def read_export_record(file: File) -> RunRecord:
    header = _header(file)
    if header is None:
        cause = (
            "is damaged, or was not written by `export-weights`" if Path(file).exists() else "does not exist"
        )
        raise MindCraftError(f"{file} {cause}. For the authors' weights, use `import-weights` first.")
    try:
        stored = json.loads(header)
        if stored["format_version"] <= FORMAT_VERSION:
            stored = upgrade_record(stored)
            return RunRecord(
                Config(**stored["config"]),
                int(stored["text_width"]),
                None,
                ancestors=[Ancestor(**one) for one in stored["lineage"]],
                pins={key: Pin(**one) for key, one in stored["pins"].items()},
                accepted=tuple(map(AcceptedChange.from_json, stored["accepted"])),
            )
    except (KeyError, TypeError, ValueError) as error:
        raise MindCraftError(f"{file} is damaged, or from a later release: {error!r}.") from error
    raise MindCraftError(
        f"{file} has format {stored['format_version']}, newer than this program's {FORMAT_VERSION}. "
        "Upgrade mindcraft-jax."
    )


def read_export_weights(file: File, network: Network) -> Weights:
    arrays = safetensors.numpy.load_file(Path(file).expanduser())
    if json.loads(_header(file) or "")["format_version"] == 1:
        arrays = upgrade_arrays(network.config, arrays, "/")
    _check_fit(arrays, network, f"{file} does not fit the model that its config names")
    return Weights._make(
        {name: arrays.get(f"{group}/{name}", unstored) for name, unstored in part.items()}
        for group, part in network.to_restore()._asdict().items()
    )


def _stored(weights: Weights) -> dict[str, Any]:
    """Returns the weights that an export holds, by their names in it."""
    groups = weights._asdict().items()
    named = {f"{group}/{name}": array for group, part in groups for name, array in part.items()}
    return {name: array for name, array in named.items() if not is_lora_base(name)}


def _header(file: File) -> str | None:
    path = Path(file).expanduser()
    if not path.is_file():
        return None
    refuse_lfs_pointer(path, str(file))
    try:
        with safetensors.safe_open(path, framework="numpy") as opened:
            return (opened.metadata() or {}).get(_METADATA_KEY)
    except safetensors.SafetensorError:
        return None


def _check_fit(arrays: dict[str, np.ndarray], network: Network, complaint: str) -> None:
    wanted = {name: leaf.shape for name, leaf in _stored(network.shapes).items()}
    held = {name: array.shape for name, array in arrays.items()}
    if held != wanted:
        name, _ = min(held.items() ^ wanted.items())
        raise MindCraftError(
            f"{complaint}: {name} is {held.get(name, 'absent')}, and should be {wanted.get(name, 'absent')}."
        )
