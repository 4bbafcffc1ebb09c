"""The exceptions that callers may want to catch."""

import difflib
from collections.abc import Iterable


class MindCraftError(ValueError):
    """Bad input. The message names the cause; the command line prints it and exits with 2."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence naming the known name nearest to `name`, for the end of an error message."""
    nearest = difflib.get_close_matches(name[:100], list(known), n=1, cutoff=0.0)
    return f"Did you mean {nearest[0]!r}?" if nearest else ""


class TrainingFailed(RuntimeError):
    """A run could not go on, as when its loss is not finite. The command line exits with 1."""


class Preempted(SystemExit):
    """SIGTERM arrived and the run was saved. Uncaught, it ends the process with 143, as the signal would."""

    def __init__(self) -> None:
        super().__init__(143)
