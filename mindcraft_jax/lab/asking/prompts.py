"""Turns an exported question into the messages of a chat with a language model."""

import base64
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from mindcraft_jax.game.types import Frames
from mindcraft_jax.game.vocabulary import POPUP_SECONDS
from mindcraft_jax.lab.llm.parsing import answer_json
from mindcraft_jax.lab.llm.replies import Message
from mindcraft_jax.lab.llm.templates import File, Template, read_prompt

Exported = Mapping[str, Any]
"""A line of `mindcraft export`. It holds no answer."""

MAX_FRAMES = POPUP_SECONDS

_HERE = Path(__file__).parent


class Prompt:
    """The wording of the questions.

    Args:
        template: A Jinja file, which is filled from each exported question.
        rules: A text file for the system message. If it is empty, there is none.
    """

    def __init__(self, template: File | None = None, rules: File | None = None) -> None:
        path = template or _HERE / "prompt.jinja"
        self.source, self.rules = read_prompt(path), read_prompt(rules or _HERE / "rules.txt")
        self._template = Template(self.source, str(path))

    def messages(
        self, question: Exported, examples: Sequence[tuple[Exported, str]] = (), pictures: Sequence[dict] = ()
    ) -> list[Message]:
        """Returns the chat that asks `question`.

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
        return self._template.render(question, question["id"])


def picture_parts(frames: Frames, step: int, count: int) -> list[dict]:
    """Returns up to `count` of a video's `frames`, each with a caption, as parts of a message.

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
