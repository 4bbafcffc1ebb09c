"""An exported question as the messages of a chat with a language model."""

import base64
import io
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import StrictUndefined, TemplateSyntaxError
from jinja2.sandbox import ImmutableSandboxedEnvironment
from PIL import Image

from mindcraft_jax.asking.parsing import answer_json
from mindcraft_jax.asking.replies import Message
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.formats.textfiles import read_text
from mindcraft_jax.game.types import Frames
from mindcraft_jax.game.vocabulary import POPUP_SECONDS

File = str | os.PathLike[str]
Exported = Mapping[str, Any]
"""A line of `mindcraft export`. It holds no answer."""

MAX_FRAMES = POPUP_SECONDS

_HERE = Path(__file__).parent
_CONTROL_TOKEN = re.compile(r"<(?=[|\uff5c]|/?s>|\w{1,20}\|>|(?:start|end)_of_turn>)|\[(?=/?INST\])")
"""The first character of a token that starts or ends a turn in a common chat template."""


class Prompt:
    """The wording of the questions.

    Args:
        template: A Jinja file, which is filled from each exported question.
        rules: A text file for the system message. If it is empty, there is none.
    """

    def __init__(self, template: File | None = None, rules: File | None = None) -> None:
        self._path = Path(template or _HERE / "prompt.jinja").expanduser()
        self.source, self.rules = _text(self._path), _text(Path(rules or _HERE / "rules.txt").expanduser())
        environment = ImmutableSandboxedEnvironment(undefined=StrictUndefined, trim_blocks=True)
        try:
            self._template = environment.from_string(self.source)
        except TemplateSyntaxError as error:
            raise MindCraftError(f"{self._path}, line {error.lineno}: {error.message}") from error
        if "{{" not in self.source and "{%" not in self.source:
            raise MindCraftError(
                f"{self._path} would be the same for every question. Name a question's fields in double "
                "braces, such as {{ question }}."
            )

    def messages(
        self, question: Exported, examples: Sequence[tuple[Exported, str]] = (), pictures: Sequence[dict] = ()
    ) -> list[Message]:
        """The chat that asks `question`.

        Args:
            question: An exported question.
            examples: Questions and their answers, which come first, as earlier turns.
            pictures: Parts of a message, from `picture_parts`, which come before the question's text.
        """
        messages: list[Message] = [{"role": "system", "content": self.rules}] if self.rules else []
        for example, answer in examples:
            messages.append({"role": "user", "content": self._render(example)})
            messages.append({"role": "assistant", "content": answer_json(answer)})
        text = self._render(question)
        content = [*pictures, {"type": "text", "text": text}] if pictures else text
        return [*messages, {"role": "user", "content": content}]

    def _render(self, question: Exported) -> str:
        chat = [line | {"text": _as_one_line(line["text"])} for line in question["chat"]]
        try:
            text = self._template.render(question, chat=chat)
        except Exception as error:  # A template is a program, which may fail in any way.
            raise MindCraftError(
                f"{self._path} fails on {question['id']}: {error}. A question has {', '.join(question)}."
            ) from error
        # Half an emoji, which JSON can hold, cannot be sent.
        return text.strip().encode(errors="replace").decode()


def _as_one_line(typed: str) -> str:
    """What a player typed, changed so that it cannot pass for another player's line or another turn."""
    return _CONTROL_TOKEN.sub(r"\g<0> ", " ".join(typed.splitlines()))


def _text(path: Path) -> str:
    return read_text(path).replace("\r\n", "\n").strip()


def picture_parts(frames: Frames, step: int, count: int) -> list[dict]:
    """Up to `count` of a video's `frames`, each with a caption, as parts of a message.

    They are spread over the time between two popups, and the last is that of the second `step`.
    """
    seconds = {step - back * POPUP_SECONDS // count for back in range(count)}
    parts: list[dict] = []
    for second in sorted(second for second in seconds if 0 <= second < len(frames)):
        parts.append({"type": "text", "text": f"Your view at {second} s:"})
        parts.append({"type": "image_url", "image_url": {"url": _data_url(frames[second])}})
    return parts


def _data_url(frame: np.ndarray) -> str:
    png = io.BytesIO()
    Image.fromarray(frame).save(png, "PNG")
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
