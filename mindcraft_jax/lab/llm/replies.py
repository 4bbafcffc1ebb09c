"""The requests that are sent to a chat server, and its replies."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from mindcraft_jax.errors import MindCraftError

REFUSED, CUT_SHORT, UNREADABLE = "refused", "cut_short", "unreadable"
"""The reasons for which a reply gives no answer."""
_FIXED_PARAMETERS = {"model", "messages", "stream"}
_Answer = TypeVar("_Answer")

Message = dict[str, Any]
Token = tuple[str, Mapping[str, float]]
"""A token's text, and the log-probabilities of it and of the likeliest alternatives, by their text."""


@dataclass(frozen=True)
class Request:
    """A chat completion to ask for. `parameters` is the rest of its body, such as `temperature`."""

    model: str
    messages: Sequence[Message]
    parameters: Mapping[str, Any]


@dataclass(frozen=True)
class Origin:
    """Where a reply came from. What is not known is None."""

    endpoint: str | None = None
    """The host, port and path."""
    model: str | None = None
    """The name that the reply itself gives, which may differ from the name that was asked for."""
    weights: str | None = None
    """What a server with only one model says that it has loaded."""

    def conflict(self, other: "Origin") -> str | None:
        """Names a fact that both origins know and on which they differ, if there is one."""
        for key, ours in vars(self).items():
            if ours and (theirs := getattr(other, key)) and ours != theirs:
                return f"{key} {ours!r}, not {theirs!r}"
        return None


@dataclass(frozen=True)
class Reply:
    """What a server returned for one request."""

    text: str
    tokens: Sequence[Token] = ()
    """Empty if the server gave no log-probabilities."""
    cut_short: bool = False
    """Whether the reply ended at a limit on tokens."""
    refused: bool = False
    """Whether the server or the model declined the prompt. Then `text` gives the reason."""
    origin: Origin = Origin()
    sent: Mapping[str, Any] | None = None
    """The parameters that were really sent. Format 1 did not record them."""
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    """These include any hidden reasoning."""

    def read(self, reader: Callable[[str], _Answer | None]) -> tuple[_Answer | None, str | None]:
        """Returns what `reader` finds in the text and None, or None and why there is nothing to find."""
        problem = REFUSED if self.refused else CUT_SHORT if self.cut_short else None
        answer = None if problem else reader(self.text)
        return answer, problem or (UNREADABLE if answer is None else None)


def check_parameters(parameters: Mapping[str, Any]) -> None:
    """Raises an error if a user's `parameters` would replace a part of the request that is ours."""
    if fixed := _FIXED_PARAMETERS & parameters.keys():
        raise MindCraftError(f"The parameter {min(fixed)} cannot be set.")


def message_text(message: Message) -> str:
    """Returns a message's text, with a placeholder for each picture."""
    content = message["content"]
    return content if isinstance(content, str) else "\n".join(p.get("text", "(a frame)") for p in content)


def chat_text(messages: Sequence[Message]) -> str:
    """Returns a whole chat as text, with a heading for each message."""
    return "\n\n".join(f"--- {message['role']}\n{message_text(message)}" for message in messages)
