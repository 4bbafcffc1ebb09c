"""Declares a setting once, with its default, its allowed values and its help."""

import dataclasses
import json
import math
from collections.abc import Sequence
from typing import Any

from mindcraft_jax.errors import MindCraftError


@dataclasses.dataclass(frozen=True)
class Declaration:
    """A setting's help and allowed values, which are kept in its field's metadata."""

    help: str
    choices: Sequence[str] = ()
    least: float | None = None
    most: float = math.inf

    @property
    def allowed(self) -> str:
        if self.least is None:
            return f"one of {', '.join(self.choices)}" if self.choices else ""
        return f"at least {self.least}" if self.most == math.inf else f"between {self.least} and {self.most}"

    def check(self, key: str, value: Any) -> None:
        if self.choices and value not in self.choices:
            raise MindCraftError(f"{key} is {self.allowed}, not {value!r}.")
        if self.least is not None:
            if isinstance(value, str | None):
                raise MindCraftError(f"{key} must be a number, not {value!r}.")
            if not self.least <= value <= self.most:
                raise MindCraftError(f"{key} must be {self.allowed}, not {value}.")


def setting(default: Any, help: str, **allowed: Any) -> Any:
    """Declares a dataclass field as a setting. `allowed` may give `choices`, `least` and `most`."""
    return dataclasses.field(default=default, metadata={"declaration": Declaration(help, **allowed)})


def check_settings(settings: Any) -> None:
    for declared in dataclasses.fields(settings):
        value = getattr(settings, declared.name)
        if "declaration" in declared.metadata and not (value is None and declared.default is None):
            declared.metadata["declaration"].check(declared.name, value)


def describe(declared: dataclasses.Field) -> tuple[str, str]:
    """Returns a setting's default, as a user would write it, and its meaning, for `--help` and the docs."""
    default, declaration = declared.default, declared.metadata["declaration"]
    if isinstance(default, tuple):
        default = ",".join(map(str, default))
    elif not isinstance(default, str):
        default = "" if default is dataclasses.MISSING else json.dumps(default)
    return default, f"{declaration.help} ({declaration.allowed})" if declaration.allowed else declaration.help
