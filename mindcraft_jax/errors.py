"""The exceptions that callers may want to catch."""

import difflib
from collections.abc import Iterable


class MindCraftError(ValueError):
    """The input is bad. The message names the cause; the command line prints it and exits with 2."""


class TrainingFailed(RuntimeError):
    """A run could not go on, as when its loss is not finite. The command line exits with 1."""


class Preempted(SystemExit):
    """SIGTERM arrived and the run was saved. Uncaught, it ends the process with 143, as the signal would."""

    def __init__(self) -> None:
        super().__init__(143)


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Suggests the known name that `name` misspells or shortens. Returns "" if none is close."""
    spellings, name = {one.lower(): one for one in known}, name[:100].lower()
    close = difflib.get_close_matches(name, spellings, n=1, cutoff=0.65)
    close += [one for one in spellings if len(name) >= 3 and name in one]
    return f"Did you mean {spellings[close[0]]!r}?" if close else ""


def suggest(name: str, known: Iterable[str]) -> str:
    """Returns a sentence for an error message, with the known name that is close, or else all of them."""
    names = list(known)
    return did_you_mean(name, names) or (f"Use one of {', '.join(names)}." if names else "")
