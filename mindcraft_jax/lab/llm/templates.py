"""A prompt's template, which users may replace, and the text that players put into it."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jinja2 import StrictUndefined, TemplateSyntaxError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.formats.textfiles import read_text

File = str | os.PathLike[str]

_CONTROL_TOKEN = re.compile(r"<(?=[|\uff5c]|/?s>|\w{1,20}\|>|(?:start|end)_of_turn>)|\[(?=/?INST\])")
"""The first character of a token that starts or ends a turn in a common chat template."""


class Template:
    """A Jinja template that can change nothing and call nothing outside its fields.

    Args:
        source: The template's text.
        label: What messages call it.
    """

    def __init__(self, source: str, label: str) -> None:
        self._label = label
        environment = ImmutableSandboxedEnvironment(undefined=StrictUndefined, trim_blocks=True)
        try:
            self._template = environment.from_string(source)
        except TemplateSyntaxError as error:
            raise MindCraftError(f"{label}, line {error.lineno}: {error.message}") from error
        if "{{" not in source and "{%" not in source:
            raise MindCraftError(
                f"{label} would be the same for every question. Name a question's fields in double "
                "braces, such as {{ chat }}."
            )

    def render(self, fields: Mapping[str, Any], case: str) -> str:
        """Fills the template with `fields`, which include the `chat`. An error calls them `case`."""
        chat = [line | {"text": escape_chat_line(line["text"])} for line in fields["chat"]]
        try:
            text = self._template.render(fields, chat=chat)
        except Exception as error:  # A template is a program, which may fail in any way.
            raise MindCraftError(
                f"{self._label} fails on {case}: {error}. A question has {', '.join(fields)}."
            ) from error
        # Half an emoji, which JSON can hold, cannot be sent.
        return text.strip().encode(errors="replace").decode()


def escape_chat_line(typed: str) -> str:
    """Escapes what a player typed, so that it cannot pass for another player's line or another turn."""
    return _CONTROL_TOKEN.sub(r"\g<0> ", " ".join(typed.splitlines()))


def read_prompt(path: File) -> str:
    """Reads a template or a system message, with the same result on every platform."""
    return read_text(Path(path).expanduser()).replace("\r\n", "\n").strip()
