"""A user's function that is told of each epoch, as for an experiment tracker."""

import pkgutil
from collections.abc import Callable
from typing import Any

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.plugins import syntax_error

OnEpoch = Callable[[dict[str, Any]], object]
"""Is given each line of `metrics.jsonl`, with `workdir` and whether the run has `finished`."""


def find_callback(given: OnEpoch | str | None) -> OnEpoch | None:
    """Returns the callback, and imports it first if it is given as the text `module:function`."""
    try:
        found = pkgutil.resolve_name(given) if isinstance(given, str) else given
    except SyntaxError as error:
        raise syntax_error(f"the callback {given}", error) from error
    except (ImportError, AttributeError, ValueError) as error:
        raise MindCraftError(
            f"Cannot load the callback {given}: {error}. It is module:function, found on PYTHONPATH."
        ) from error
    if found is not None and not callable(found):
        raise MindCraftError(f"The callback {given} is not a function. Write module:function.")
    return found
