"""What the two console logs share: terminal noise, and clocks without a date."""

import re
from collections.abc import Iterator

from mindcraft_jax.game.textfiles import Line, TextFile

DAY = 24 * 3600
CLOCK = r"(?P<hours>[01]?\d|2[0-3]):(?P<minutes>[0-5]\d):(?P<seconds>[0-5]\d)"

_TERMINAL_CODE = re.compile(r"\x1b(?:\[[0-9;?]*[A-Za-z]|[=>])|\x00")


def log_lines(file: TextFile) -> Iterator[Line]:
    """The lines without colour codes and `>` prompts."""
    for line in file.lines():
        yield line._replace(text=_TERMINAL_CODE.sub("", line.text).lstrip("> \t\b").rstrip())


def single_spaced(text: str) -> str:
    """Tabs, no-break spaces and runs of spaces as one space."""
    return " ".join(text.split())


def time_near(clock: re.Match[str], near: int | None) -> int:
    """A match of `CLOCK` in seconds, on the day that puts it nearest to `near`, so that midnight passes."""
    hours, minutes, seconds = (int(clock[part]) for part in ("hours", "minutes", "seconds"))
    time = 3600 * hours + 60 * minutes + seconds
    return time if near is None else time + DAY * round((near - time) / DAY)


def clock_text(time: int) -> str:
    return f"{time // 3600 % 24:02}:{time // 60 % 60:02}:{time % 60:02}"
