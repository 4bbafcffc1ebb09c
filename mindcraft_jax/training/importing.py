"""Makes a run folder from an exported file, or from the authors' weights."""

import os
import re
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from etils import epath

from mindcraft_jax.config.config import Config
from mindcraft_jax.config.files import make_config
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.models import reference_weights
from mindcraft_jax.models.network import Network, Weights
from mindcraft_jax.runs.code import Code
from mindcraft_jax.runs.folder import RunFolder, RunRecord, with_absolute_paths
from mindcraft_jax.training import weights_file
from mindcraft_jax.training.checkpoints import best_checkpoints
from mindcraft_jax.training.dependencies import check_export, with_missing_pins

_WRAPPERS = re.compile(r"^state_dict\.|\b(module|_orig_mod)\.")
"""What a flattened checkpoint, `DataParallel` and `torch.compile` put into the names of weights."""


def import_weights(
    file: str | os.PathLike[str],
    workdir: epath.PathLike,
    *,
    task: str | None = None,
    inputs: str | None = None,
    plan: bool = True,
    camera: str = "first",
    text_encoder: str = Config.text_encoder,
) -> Config:
    """Stores weights as a run's checkpoint, and gives its config.

    A file that `export_weights` wrote has its own settings. The authors' state dicts need to be told theirs.

    Args:
        file: An exported file, or a state dict as `.torch`, `.npz` or `.safetensors`.
        workdir: The new run's folder.
        task: The task that the authors' weights were trained for.
        inputs: The inputs that they were trained on: `D`, `V` or `D+V`.
        plan: Whether they were trained with plans.
        camera: `first` or `third`, for the video that they were trained on.
        text_encoder: The text encoder's Hub name or folder.
    """
    settings = {"task": task, "inputs": inputs, "plan": plan, "camera": camera, "text_encoder": text_encoder}
    read = _from_export if weights_file.is_export(file) else _from_authors
    record, weights = read(Path(file), settings)
    check_export(record, file)
    record = replace(with_missing_pins(record, None, training=False), code=Code.running(record.config))
    folder = RunFolder(workdir)
    with folder.exclusive():
        if folder.holds_saved_work():
            raise MindCraftError(f"{folder.path} already holds a run. Use another --workdir.")
        folder.write_record(record)  # first, so that a kill leaves no checkpoint that belongs to no run
        best_checkpoints(folder).save(0, weights, {})
    return record.config


def _from_export(file: Path, settings: dict[str, Any]) -> tuple[RunRecord, Weights]:
    record = weights_file.read_export_record(file)
    unsaid = {"task": None, "inputs": None}
    given = {key: one for key, one in settings.items() if one != unsaid.get(key, getattr(Config, key))}
    config = with_absolute_paths(make_config(asdict(record.config), given))
    for key in given.keys() - {"text_encoder"}:  # whose folder may have moved
        if getattr(config, key) != (own := getattr(record.config, key)):
            raise MindCraftError(f"{file} has {key}={own!r}. An export has its own settings: leave them out.")
    weights = weights_file.read_export_weights(file, Network(config, record.text_width))
    return replace(record, config=config), weights


def _from_authors(file: Path, settings: dict[str, Any]) -> tuple[RunRecord, Weights]:
    told = {key: value for key, value in settings.items() if value is not None}
    make_config(told)  # a mistaken setting is not the file's fault
    try:
        state = _read_state_dict(file)
        core, width, text_width = reference_weights.architecture(state)
        if told != settings:
            raise MindCraftError("it does not say what it was trained for and on. Give --task and --inputs.")
        config = with_absolute_paths(
            make_config(settings, {"protocol": "paper", "core": core, "width": width})
        )
        weights = reference_weights.convert(state, Network(config, text_width))
    except MindCraftError as error:
        raise MindCraftError(f"{file}: {error}") from error
    return RunRecord(config, text_width if config.uses_dialogue else 0, None), weights


def _read_state_dict(path: Path) -> dict[str, np.ndarray]:
    readers = {".npz": _read_npz, ".safetensors": _read_safetensors} | dict.fromkeys(
        (".torch", ".pt", ".pth"), _read_torch
    )
    if not path.is_file():
        raise MindCraftError("there is no such file.")
    if path.suffix.lower() not in readers:
        raise MindCraftError(f"weights are read from {', '.join(readers)} files.")
    try:
        state = readers[path.suffix.lower()](path)
    except MindCraftError:
        raise
    except Exception as error:  # each library has its own types for a damaged file
        raise MindCraftError(
            f"not a readable file of plain tensors ({type(error).__name__}). Pickled code is never run."
        ) from error
    return {_WRAPPERS.sub("", key): value for key, value in state.items()}


def _read_npz(path: Path) -> Mapping[str, np.ndarray]:
    with np.load(path, allow_pickle=False) as archive:
        return dict(archive)


def _read_safetensors(path: Path) -> Mapping[str, np.ndarray]:
    from safetensors.numpy import load_file

    return load_file(path)


def _read_torch(path: Path) -> Mapping[str, np.ndarray]:
    try:
        import torch
    except ImportError:
        raise MindCraftError(
            "reading it needs PyTorch: run `pip install '.[torch]'` in the checkout."
        ) from None
    if torch.__version__ < "2.6":  # a version object, which compares as a version
        raise MindCraftError("PyTorch before 2.6 can run code from a file of weights. Upgrade it.")
    state = torch.load(path, map_location="cpu", weights_only=True)
    state = state.get("state_dict", state.get("model_state_dict", state))
    return {key: value.detach().float().numpy() for key, value in state.items()}
