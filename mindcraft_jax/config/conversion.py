"""Gives a setting its declared type, with cattrs. From a file or a command line, every value is text."""

import dataclasses
import functools
import math
import operator
import os
from collections.abc import Mapping, Sequence
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Any, Literal, Union, get_args, get_origin, get_type_hints

from mindcraft_jax.errors import MindCraftError

if TYPE_CHECKING:
    import cattrs

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_IN_WORDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text", dict: "a mapping"}


def typed(key: str, value: Any, kind: Any) -> Any:
    """Converts `value` to the type `kind`, whether it was given as that type or as text."""
    converter = _converter()
    try:
        return converter.structure(value, kind)
    except Exception as error:  # cattrs has no one type, and passes on whatever a hook raises
        raise MindCraftError(f"{key} must be {_describe_type(kind)}, not {value!r}.") from error


def declared_types(settings_class: type) -> dict[str, Any]:
    """Returns the type of each field of a dataclass or an attrs class."""
    import attrs

    if not (dataclasses.is_dataclass(settings_class) or attrs.has(settings_class)):
        raise MindCraftError(f"{settings_class.__qualname__} must be a dataclass or an attrs class.")
    fields: Any = attrs.fields if attrs.has(settings_class) else dataclasses.fields
    hints = get_type_hints(settings_class)
    return {field.name: hints.get(field.name, Any) for field in fields(settings_class) if field.init}


def typed_instance(settings_class: type, values: Mapping[str, Any], *, prefix: str) -> Any:
    """Creates a dataclass or an attrs class from those of `values` that it declares."""
    kinds = declared_types(settings_class)
    arguments = {key: typed(prefix + key, values[key], kinds[key]) for key in kinds if key in values}
    try:
        return settings_class(**arguments)
    except MindCraftError:
        raise
    except (TypeError, ValueError) as error:  # a setting with no default, or the class's own checks
        cause = error.args[0] if error.args else type(error).__name__
        raise MindCraftError(f"{settings_class.__qualname__}: {cause}") from error


def as_json(value: Any) -> Any:
    return _converter().unstructure(value)


def is_null(value: Any) -> bool:
    """Tells whether a value means "nothing", in any spelling that YAML or Python has."""
    return value is None or (isinstance(value, str) and value.lower() in ("", "~", "null", "none"))


@functools.cache
def _converter() -> "cattrs.Converter":
    """Builds a strict converter. The stock one reads "false" as true, 2.5 as 2 and "1,2" as three items."""
    from cattrs.preconf.json import make_converter

    converter = make_converter(forbid_extra_keys=True)

    def optional(value: Any, kind: Any) -> Any:
        others = functools.reduce(operator.or_, (one for one in get_args(kind) if one is not NoneType))
        return None if is_null(value) else converter.structure(value, others)

    def sequence(value: Any, kind: Any) -> Any:
        if isinstance(value, str):
            value = [item.strip() for item in value.strip("[]").split(",") if item.strip()]
        elif not isinstance(value, Sequence):
            raise TypeError
        container, kinds = list if get_origin(kind) is list else tuple, get_args(kind)
        if get_origin(kind) is not tuple or kinds[-1] is ...:
            kinds = kinds[:1] * len(value)
        return container(converter.structure(*pair) for pair in zip(value, kinds, strict=True))

    converter.register_structure_hook(bool, lambda value, _: _BOOLEANS[str(value).lower()])
    converter.register_structure_hook(int, _parse_number)
    converter.register_structure_hook(float, _parse_number)
    converter.register_structure_hook(str, lambda value, _: str(os.fspath(value)))
    converter.register_structure_hook_func(lambda kind: kind is dict, lambda value, _: {**value})
    converter.register_structure_hook_func(_is_optional, optional)
    converter.register_structure_hook_func(lambda kind: get_origin(kind) in (list, tuple, Sequence), sequence)
    converter.register_structure_hook_func(lambda kind: get_origin(kind) is Literal, _parse_choice)
    return converter


def _parse_number(value: Any, kind: Any) -> Any:
    number = float(value)
    if isinstance(value, bool) or not math.isfinite(number) or kind(number) != number:
        raise ValueError
    return kind(number)


def _parse_choice(value: Any, kind: Any) -> Any:
    return {str(choice): choice for choice in get_args(kind)}[str(value)]


def _is_optional(kind: Any) -> bool:
    return get_origin(kind) in (Union, UnionType) and NoneType in get_args(kind)


def _describe_type(kind: Any) -> str:
    if get_origin(kind) is Literal:
        return f"one of {', '.join(map(str, get_args(kind)))}"
    if _is_optional(kind):
        return " or ".join("null" if one is NoneType else _describe_type(one) for one in get_args(kind))
    return _IN_WORDS.get(kind) or f"of the type {kind.__name__ if isinstance(kind, type) else kind}"
