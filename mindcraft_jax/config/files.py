"""Builds configs from presets, YAML files and `key=value` overrides.

A setting may be written flat (`width`), dotted (`model.width`) or nested in its section. Each source
becomes a layer of flat keys, and later layers win.
"""

import dataclasses
import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from mindcraft_jax.config.config import FIELDS, INPUTS, SECTIONS, Config
from mindcraft_jax.config.conversion import is_null, typed
from mindcraft_jax.config.options import BUILT_IN_OPTIONS, OPTION, with_part_options
from mindcraft_jax.config.unused import why_shadowed, why_unused
from mindcraft_jax.errors import MindCraftError, did_you_mean
from mindcraft_jax.game.formats.textfiles import read_text

_PACKAGE = Path(__file__).parents[1]
# A wheel has the presets inside the package; a checkout has them beside it.
PRESETS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"

_SECTION_OF = {field.name: name for name, of in SECTIONS.items() for field in dataclasses.fields(of)}
_INPUT_SPELLINGS = {name.lower(): name for name in INPUTS} | {"v+d": "D+V"}
_EXPERIMENT_KEYS = {
    "grid": "`mindcraft sweep`",
    "shard": "`mindcraft sweep`",
    "together": "`mindcraft sweep`",
    "seeds": "`mindcraft sweep` and `mindcraft crossval`. One run takes `seed`",
    "folds": "`mindcraft crossval` and `mindcraft sweep`",
}

_log = logging.getLogger(__name__)


def load_config(source: str | os.PathLike[str], /, **overrides: Any) -> Config:
    """Reads a run's settings, and warns of any that have no effect.

    Args:
        source: A preset's name or a YAML file.
        **overrides: Settings to change, such as `width=256`.
    """
    layers = read_settings(source), overrides
    config = make_config(*layers)
    warn_of_unused(layers, [config])
    return config


def make_config(*layers: Mapping[str, Any]) -> Config:
    """Builds a config from settings in any spelling that a file or command line allows. Later layers win."""
    given = _merge_layers(layers)
    options = {key.removeprefix(OPTION): given.pop(key) for key in list(given) if key.startswith(OPTION)}
    config = Config(**{key: _typed_setting(key, value) for key, value in given.items()})
    return with_part_options(config, options)


def _typed_setting(key: str, value: Any) -> Any:
    if key in _EXPERIMENT_KEYS:
        raise MindCraftError(f"`{key}` is for {_EXPERIMENT_KEYS[key]}.")
    if key not in FIELDS:
        advice = did_you_mean(key, [*FIELDS, *SECTIONS, *BUILT_IN_OPTIONS]) or (
            f"`mindcraft train --help` lists them. One of your own part is written model.{key}."
        )
        raise MindCraftError(f"Unknown setting {key!r}. {advice}")
    if key == "inputs":
        return _INPUT_SPELLINGS.get(typed(key, value, str).lower(), value)
    if key == "beliefs" and is_null(value):
        return FIELDS[key].default
    if str(value) in FIELDS[key].metadata["declaration"].choices:  # which may be `none`
        return value
    if is_null(value) and (FIELDS[key].type is str or key in ("features", "frozen")):
        if FIELDS[key].default:
            raise MindCraftError(f"{key} needs a value, not {value!r}.")
        return ""
    value = typed(key, value, FIELDS[key].type)
    return ",".join(value) if key in ("task", "features", "frozen") else value


# Spellings


def flattened(layer: Mapping[str, Any]) -> dict[str, Any]:
    """Rewrites a layer with flat keys: `width` for a shared setting, and `options.KEY` for a part's own."""
    flat: dict[str, Any] = {}
    for written, value in _dotted_items(layer):
        key = _flat_key(written)
        if key in flat:
            raise MindCraftError(f"{key!r} is set twice, the second time as {written}.")
        flat[key] = value
    return flat


def _dotted_items(layer: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yields a layer's settings with each nested section turned into a prefix, as in `model.width`."""
    for name, value in layer.items():
        key = f"{prefix}{name}"
        # `model` and `optimizer` are both sections and, flat, the settings that name them.
        if key in (*SECTIONS, "options", "model.options") and (
            key not in FIELDS or key == "options" or isinstance(value, Mapping)
        ):
            yield from _dotted_items({} if is_null(value) else typed(key, value, dict), f"{key}.")
        else:
            yield key, value


def _flat_key(written: str) -> str:
    section, dot, key = written.partition(".")
    if not dot or section not in SECTIONS:
        return OPTION + written if written in BUILT_IN_OPTIONS else written
    if key in _SECTION_OF:
        if _SECTION_OF[key] != section:
            raise MindCraftError(f"{key} belongs in the section {_SECTION_OF[key]}, not in {section}.")
        return key
    if key == "name" and section in FIELDS:
        return section
    if section == "model":
        return OPTION + key.removeprefix(OPTION)
    advice = did_you_mean(key, FIELDS) or "`mindcraft train --help` lists them."
    raise MindCraftError(f"Unknown setting {written!r}. {advice}")


def _merge_layers(layers: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    return {key: value for layer in layers for key, value in flattened(layer).items()}


def warn_of_unused(layers: Iterable[Mapping[str, Any]], configs: Sequence[Config]) -> None:
    """Warns of each setting that the user gave and none of `configs` uses. A preset's values are exempt."""
    for key, value in _merge_layers(layers).items():
        if not isinstance(value, _PresetText) and (reason := why_unused(key, value, configs)):
            _log.warning("%s=%s %s.", key.replace(OPTION, "model."), value, reason)
        elif advice := why_shadowed(key, configs[0]):
            _log.warning("%s=%s %s.", key.replace(OPTION, "model."), value, advice)


# Files and command lines


def read_settings(source: str | os.PathLike[str], _children: tuple[Path, ...] = ()) -> dict[str, Any]:
    """Reads a preset's or a file's settings, on top of those of the one that its `base` names."""
    path = _locate(source, _children[-1].parent if _children else Path())
    if path in _children:
        raise MindCraftError(f"{path}: its `base` leads back to itself.")
    try:
        written = yaml.load(read_text(path).replace("\N{NO-BREAK SPACE}", " "), _TextLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise MindCraftError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(written, dict):
        raise MindCraftError(f"{path}: a config is one or more `key: value` lines.")
    try:
        settings = flattened(written)
    except MindCraftError as error:
        raise MindCraftError(f"{path}: {error}") from error
    base = settings.pop("base", None)
    if path.parent == PRESETS:
        settings = {key: _PresetText(one) if isinstance(one, str) else one for key, one in settings.items()}
    return (
        settings if is_null(base) else read_settings(typed("base", base, str), (*_children, path)) | settings
    )


class _PresetText(str):
    """Marks a value that came from a preset, and not from the user."""


def parse_overrides(words: Iterable[str]) -> dict[str, str]:
    pairs = [word.partition("=") for word in words]
    for key, equals, _ in pairs:
        if not equals:
            raise MindCraftError(f"An override is written key=value, not {key!r}.")
    return {key: value for key, _, value in pairs}


def presets() -> dict[str, Path]:
    return {path.stem: path for path in sorted(PRESETS.glob("*.yaml"))}


def _locate(source: str | os.PathLike[str], folder: Path) -> Path:
    if (folder / source).is_file():
        return (folder / source).resolve()
    if str(source) in presets():
        return presets()[str(source)]
    raise MindCraftError(
        f"{str(source)!r} is neither a file nor a preset ({', '.join(presets())}). "
        + did_you_mean(str(source), presets())
    )


class _TextLoader(yaml.SafeLoader):
    """Leaves every value as text for `typed`, since YAML 1.1 reads `1e-3` as text and `010` as 8."""

    yaml_implicit_resolvers = {"<": yaml.SafeLoader.yaml_implicit_resolvers["<"]}  # noqa: RUF012 (the merge key)

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        keys = [key.value for key, _ in node.value]
        for key, _ in node.value:
            if keys.count(key.value) > 1:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} is set twice", problem_mark=key.start_mark)
        return node
