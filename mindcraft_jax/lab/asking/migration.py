"""Finds the replies that were cached in format 1, when `ask` worded its requests differently."""

import json
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from mindcraft_jax.lab.llm.cache import ReplyCache, request_key
from mindcraft_jax.lab.llm.replies import Message, Reply, Request, Token

_DEFAULT_LIMIT = {"max_tokens": 32}
_INSTRUCTION_NOW = 'End your reply with a line that gives one of the choices as JSON: {"answer": "..."}'
_INSTRUCTION_THEN = "Reply with one of the choices and nothing else."


def format_1_reply(cache: ReplyCache, request: Request, given: Mapping[str, Any]) -> Reply | None:
    """Returns the reply that the same command cached in format 1, if there is one and it is the model's own.

    Args:
        cache: The folder to look in.
        request: The request as it is made now.
        given: The parameters that the user set.
    """
    parameters = _DEFAULT_LIMIT | dict(request.parameters) | {"response_format": None}
    parameters |= {key: given[key] for key in ("max_tokens", "response_format") if key in given}
    parameters = {key: value for key, value in parameters.items() if value is not None}
    reply = cache.read(
        request_key(Request(request.model, list(map(_reworded, request.messages)), parameters))
    )
    if reply is None or reply.sent is not None:
        return None
    # The default limit cut reasoning short, and a server's error was cached as an empty reply.
    if "max_tokens" not in given if reply.cut_short else not reply.text:
        return None
    listed = parameters.get("top_logprobs") or 0
    return replace(reply, tokens=[_if_complete(token, listed) for token in reply.tokens])


def _reworded(message: Message) -> Message:
    if message["role"] == "system":
        return message | {"content": message["content"].replace(_INSTRUCTION_NOW, _INSTRUCTION_THEN)}
    if message["role"] == "assistant":
        return message | {"content": json.loads(message["content"])["answer"]}
    return message


def _if_complete(token: Token, listed: int) -> Token:
    """Drops a token's alternatives if some may be lost. Format 1 kept only one of several with one text."""
    text, log_probabilities = token
    whole = len(log_probabilities) >= listed or sum(map(math.exp, log_probabilities.values())) > 0.999
    return text, log_probabilities if whole else {}
