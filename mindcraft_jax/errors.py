"""The one exception that stands for a user's mistake."""

import difflib
from collections.abc import Iterable


class MindCraftError(ValueError):
    """Bad input. The message names the cause; the command line prints it and exits with 2."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence naming the known name nearest to `name`, for the end of an error message."""
    nearest = difflib.get_close_matches(name[:100], list(known), n=1, cutoff=0.0)
    return f"Did you mean {nearest[0]!r}?" if nearest else ""
