"""What the two console logs share: terminal noise, and clocks without a date."""

import re
from collections.abc import Iterator

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.textfiles import Line, TextFile

DAY = 24 * 3600
CLOCK = r"(?P<hours>\d{1,2}):(?P<minutes>\d\d):(?P<seconds>\d\d)"

_TERMINAL_CODE = re.compile(r"\x1b(?:\[[0-9;?]*[A-Za-z]|[=>])|\x00")


def log_lines(file: TextFile) -> Iterator[Line]:
    """The lines without colour codes and `>` prompts."""
    for line in file.lines():
        yield line._replace(text=_TERMINAL_CODE.sub("", line.text).lstrip("> \t\b").rstrip())


def time_near(clock: re.Match[str], near: int | None, where: str) -> int:
    """A match of `CLOCK` in seconds, on the day that puts it nearest to `near`, so that midnight passes."""
    hours, minutes, seconds = (int(clock[part]) for part in ("hours", "minutes", "seconds"))
    if hours > 24 or minutes > 59 or seconds > 60:
        raise MindCraftError(f"{where}: {hours:02}:{minutes:02}:{seconds:02} is not a time of day.")
    time = 3600 * hours + 60 * minutes + seconds
    return time if near is None else time + DAY * round((near - time) / DAY)


def clock_text(time: int) -> str:
    return f"{time // 3600 % 24:02}:{time // 60 % 60:02}:{time % 60:02}"
