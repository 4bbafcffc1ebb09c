"""Notices a server that cuts a prompt to fit its context without saying so, as Ollama does."""

import logging
from dataclasses import replace

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.lab.llm.client import Client, PromptRefused
from mindcraft_jax.lab.llm.replies import Message, Reply, Request, chat_text, message_text

_SMALLEST_CONTEXT = 256
"""A lower count of tokens is no sign of a full context. Some proxies report a placeholder."""
_ALWAYS_FITS = 4000
"""So many characters fit 2,048 tokens, the smallest context that Ollama has had by default."""
_REMOVED = 200

_log = logging.getLogger(__name__)


class TruncationCheck:
    """Checks the replies of one server, with few extra requests.

    The first long prompt is sent again without its beginning. That finds even a small cut, for which we would
    otherwise need the model's tokenizer. So is a longer prompt that the server counts as no longer.
    """

    def __init__(self, client: Client) -> None:
        self._client = client
        self._longest = 0, 0
        """The characters and tokens of the longest prompt that the server is known to have read."""

    def check(self, request: Request, reply: Reply) -> None:
        """Raises an error if the `reply` shows that the server read only part of the `request`."""
        length, tokens = len(chat_text(request.messages)), reply.prompt_tokens or 0
        if tokens < _SMALLEST_CONTEXT:
            return
        if tokens < sum(len(message_text(message).split()) for message in request.messages):
            raise _truncated(reply)
        longest, its_tokens = self._longest
        if length < max(_ALWAYS_FITS, longest + _REMOVED):
            return
        if (not longest or tokens <= its_tokens) and self._tokens_when_shortened(request) >= tokens:
            raise _truncated(reply)
        self._longest = length, tokens

    def _tokens_when_shortened(self, request: Request) -> int:
        _log.info("Sending a long prompt again without its beginning, to check that the server read it all")
        try:
            reply = self._client.send(replace(request, messages=_shortened(list(request.messages))))
        except PromptRefused:
            return 0
        return reply.prompt_tokens or 0


def _shortened(messages: list[Message]) -> list[Message]:
    """Removes what a server drops first: the oldest exchange, or else the start of the only question."""
    first = sum(message["role"] == "system" for message in messages)
    if len(messages) > first + 2:
        return messages[:first] + messages[first + 2 :]
    content = messages[-1]["content"]
    rest = content[min(_REMOVED, len(content) // 2) :] if isinstance(content, str) else content[1:]
    return [*messages[:-1], {**messages[-1], "content": rest}]


def _truncated(reply: Reply) -> MindCraftError:
    return MindCraftError(
        f"The server read only {reply.prompt_tokens} tokens of a longer prompt, and dropped the rest. "
        "Give it a larger context (in Ollama, set OLLAMA_CONTEXT_LENGTH), or shorten the prompt."
    )
