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


def check_token_count(request: Request, reply: Reply) -> None:
    """Raises an error if `reply` counts fewer tokens in the prompt than `request` has words."""
    words = sum(len(message_text(message).split()) for message in request.messages)
    if _SMALLEST_CONTEXT <= (reply.prompt_tokens or 0) < words:
        raise _truncated(reply)


def check_by_shortening(client: Client, request: Request, reply: Reply) -> None:
    """Raises an error if a long prompt has no more tokens than it has without its beginning.

    That costs one more request, and finds even a small cut, for which we would otherwise need the model's
    tokenizer.

    Args:
        client: Sends the shortened prompt.
        request: The whole prompt.
        reply: The server's reply to it.
    """
    count = reply.prompt_tokens or 0
    if count < _SMALLEST_CONTEXT or len(chat_text(request.messages)) < _ALWAYS_FITS:
        return
    _log.info("Sending the longest prompt again without its beginning, to check that the server read it all")
    try:
        shorter = client.send(replace(request, messages=_shortened(list(request.messages))))
    except PromptRefused:
        return
    if (shorter.prompt_tokens or 0) >= count:
        raise _truncated(reply)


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
