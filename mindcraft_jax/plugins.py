"""Finds a part by its built-in name, or outside the package as `module:Class`."""

import importlib
import inspect
import re
from collections.abc import Mapping, Sequence
from typing import Any

from mindcraft_jax.errors import MindCraftError, did_you_mean


def is_import_path(name: str) -> bool:
    return re.fullmatch(r"[A-Za-z_][\w.]*:[A-Za-z_]\w*", name) is not None


def listed_names(given: str | Sequence[str]) -> list[str]:
    """Splits a setting that takes several names, which are joined by commas or plus signs."""
    words = given.replace("+", ",").split(",") if isinstance(given, str) else given
    return [word.strip() for word in words]


def instantiate(setting: str, name: str, cls: type) -> Any:
    """Creates a part that takes no arguments, and names the setting if its class needs some."""
    try:
        inspect.signature(cls).bind()
    except TypeError as error:
        raise MindCraftError(f"{setting}={name} is made with no arguments, but is {error}.") from error
    return cls()


def find_class(setting: str, name: str, built_in: Mapping[str, Any], base: type) -> Any:
    """Returns the built-in class called `name`, or imports a `module:Class` that subclasses `base`."""
    if name in built_in:
        return built_in[name]
    if not is_import_path(name):
        raise MindCraftError(
            f"Unknown {setting} {name!r}: use {', '.join(built_in)} or module:Class. "
            + did_you_mean(name, built_in)
        )
    module, attribute = name.split(":")
    if module.endswith(".py"):
        raise MindCraftError(f"{setting}={name} names a file. Name its module: {name.replace('.py:', ':')}.")
    try:
        imported = importlib.import_module(module)
    except SyntaxError as error:
        raise syntax_error(f"{setting}={name}", error) from error
    except ImportError as error:
        raise MindCraftError(
            f"Cannot load {setting}={name}: {error}. Install its package, or put its folder on PYTHONPATH."
        ) from error
    if (found := getattr(imported, attribute, None)) is None:
        advice = did_you_mean(attribute, dir(imported))
        raise MindCraftError(f"Cannot load {setting}={name}: {module} has no attribute {attribute}. {advice}")
    if not (isinstance(found, type) and issubclass(found, base)):
        raise MindCraftError(f"{setting}={name} is not a subclass of mindcraft_jax.{base.__name__}.")
    return found


def syntax_error(what: str, error: SyntaxError) -> MindCraftError:
    return MindCraftError(
        f"Cannot load {what}: {error.filename} has a syntax error at line {error.lineno}: {error.msg}."
    )
