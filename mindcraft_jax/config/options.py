"""Gives each `model.KEY` setting to the part that declares it.

In `Config.options`, an outside part's settings have their own names. A built-in part's have its kind in
front, as in `core.layers`, and are left out while they have their defaults.
"""

import dataclasses
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from mindcraft_jax.config.config import FIELDS, Config
from mindcraft_jax.config.conversion import as_json, declared_types, typed_instance
from mindcraft_jax.config.parts import BUILT_IN_PARTS, PartSettings
from mindcraft_jax.errors import MindCraftError, did_you_mean
from mindcraft_jax.plugins import find_class

OPTION = "options."
BUILT_IN_OPTIONS = {
    field.name: f"{kind}.{field.name}"
    for kind, parts in BUILT_IN_PARTS.items()
    for part in parts.values()
    for field in dataclasses.fields(part.settings)
}
"""The full name of each setting of a built-in part, by its short one."""


def with_part_options(config: Config, given: Mapping[str, Any]) -> Config:
    """Returns the config with these options, converted and checked by the parts that declare them."""
    if not given:
        return config
    options = {full_name(config, key): given[key] for key in sorted(given, key=len)}  # a full name wins
    built_in = {key: options.pop(key) for key in BUILT_IN_OPTIONS.values() if key in options}
    return dataclasses.replace(
        config, options=_built_in_options(config, built_in) | _outside_options(config, options)
    )


def full_name(config: Config, key: str) -> str:
    """Returns the name under which an option is stored, such as `core.layers` for `layers`.

    The short name stays if an outside part declares it, or declares nothing and so may read any option.
    """
    if key not in BUILT_IN_OPTIONS:
        return key
    outside = (outside_settings(kind, name) for kind, name in config.outside_parts.items())
    return key if any(one is None or key in declared_types(one) for one in outside) else BUILT_IN_OPTIONS[key]


def ignored_by_model(config: Config) -> tuple[str, ...]:
    """Lists the shared settings that the model does not read. A model with no `Settings` may read any."""
    settings = config.built_in_parts.get("model") or outside_settings("model", config.model)
    return getattr(settings, "ignores", PartSettings.ignores) if settings else ()


def outside_settings(kind: str, name: str) -> type | None:
    """Returns the `Settings` class of an outside part, or None if it has none."""
    settings = None
    with suppress(MindCraftError):  # a part that cannot be loaded is reported when the model is made
        settings = getattr(find_class(kind, name, {}, object), "Settings", None)
    if settings and (taken := declared_types(settings).keys() & {*FIELDS, "name"}):
        raise MindCraftError(
            f"{name} declares {min(taken)!r}, which is a built-in setting. Read that one from the config, "
            "or give yours another name."
        )
    return settings


def _built_in_options(config: Config, given: Mapping[str, Any]) -> dict[str, Any]:
    options = {}
    for kind, declared in config.built_in_parts.items():
        own = {key.removeprefix(f"{kind}."): value for key, value in given.items()}
        settings = typed_instance(declared, own, prefix="model.")
        for field in dataclasses.fields(declared):
            if (value := getattr(settings, field.name)) != field.default:
                options[f"{kind}.{field.name}"] = as_json(value)
    return options


def _outside_options(config: Config, given: Mapping[str, Any]) -> dict[str, Any]:
    """Converts the outside parts' options. Undeclared ones stay as given if some part has no `Settings`."""
    classes = [outside_settings(kind, name) for kind, name in config.outside_parts.items()]
    declared: dict[str, Any] = {}
    for one in filter(None, classes):
        settings = typed_instance(one, given, prefix="model.")
        declared |= {key: as_json(getattr(settings, key)) for key in declared_types(one)}
    if all(classes) and (unknown := given.keys() - declared.keys()):
        key, owners = min(unknown), " and ".join(config.outside_parts.values())
        cause = (
            f"Unknown setting 'model.{key}': those of {owners} are {', '.join(declared) or 'none'}."
            if classes
            else f"options.{key} is not used: the {config.model} model has no setting {key!r}."
        )
        raise MindCraftError(f"{cause} {did_you_mean(key, [*declared, *FIELDS, *BUILT_IN_OPTIONS])}")
    return {key: declared.get(key, value) for key, value in given.items()}
