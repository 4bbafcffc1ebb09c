"""Reads the JSON of a chat completion."""

import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from mindcraft_jax.lab.llm.failures import Failure
from mindcraft_jax.lab.llm.probabilities import after_reasoning
from mindcraft_jax.lab.llm.replies import Origin, Reply, Token

_FAILED = ("error", "abort", "insufficient_system_resource")
_CUT_SHORT = ("length", "max_tokens", "model_length")
_REFUSED = ("content_filter", "refusal", "safety")
_BAD_GATEWAY = 502


def read_completion(completion: Mapping[str, Any], retry_after: float | None = None) -> Reply:
    """Returns the reply in the body of an HTTP 200.

    Args:
        completion: The parsed body. If it has another shape, this raises a LookupError, a TypeError or an
            AttributeError.
        retry_after: The pause that the response's headers ask for.

    Raises:
        Failure: If the body reports an error, as it does when generation fails after it has begun.
    """
    choice = {} if completion.get("error") else completion["choices"][0]
    finish = str(choice.get("finish_reason") or "").lower()
    if (error := completion.get("error") or choice.get("error")) or finish in _FAILED:
        code = error.get("code") if isinstance(error, dict) else None
        status = code if isinstance(code, int) and 400 <= code < 600 else _BAD_GATEWAY
        raise Failure(error_text(error) if error else f"finish_reason is {finish}", status, retry_after)

    filtered = finish.startswith(_REFUSED)
    message = (choice.get("message") or {}) if filtered else choice["message"]
    text = _message_text(message)
    refusal = message.get("refusal") or (f"finish_reason is {finish}" if filtered else None)
    if not (text or refusal or finish):
        raise Failure("the reply is empty and unfinished", _BAD_GATEWAY, retry_after)
    usage = completion.get("usage") or {}
    prompt, generated, total = (
        count if isinstance(count := usage.get(f"{kind}_tokens"), int) else None
        for kind in ("prompt", "completion", "total")
    )
    return Reply(
        text=str(refusal or text),
        tokens=after_reasoning(list(map(_token, (choice.get("logprobs") or {}).get("content") or ()))),
        cut_short=finish in _CUT_SHORT,
        refused=bool(refusal),
        origin=Origin(model=completion.get("model") or None),
        prompt_tokens=prompt,
        # Gemini counts its reasoning only in the total.
        completion_tokens=max(total - prompt, generated or 0) if total and prompt else generated,
    )


def error_text(error: Any) -> str:
    """Returns an error's JSON as one line, with its message first."""
    if isinstance(error, list) and len(error) == 1:  # as Gemini sends it
        error = error[0]
    if isinstance(error, dict) and "error" in error:
        error = error["error"]
    if isinstance(error, dict) and "message" in error:
        details = {key: value for key, value in error.items() if value and key != "message"}
        error = f"{error['message']} {json.dumps(details) if details else ''}"
    return " ".join(str(error).split())


def _message_text(message: Mapping[str, Any]) -> str:
    """Returns what the model said, from whichever field the server put it in."""
    content = message.get("content") or ""
    if isinstance(content, list):  # Some servers send a list of parts, with reasoning in a part of its own.
        content = "".join(part["text"] for part in content if part.get("type", "text") == "text")
    # Some servers carry a schema out as a tool call.
    calls = [call.get("function") for call in message.get("tool_calls") or ()] or [
        message.get("function_call")
    ]
    parts = [content, *(call.get("arguments") or "" for call in calls if call)]
    text = "\n".join(part if isinstance(part, str) else json.dumps(part) for part in parts if part)
    # A schema leaves no room for the tag that ends reasoning, so others take the whole reply for reasoning.
    reasoning = str(message.get("reasoning_content") or message.get("reasoning") or "").strip()
    return reasoning if not text.strip() and reasoning.startswith("{") and reasoning.endswith("}") else text


def _token(step: Mapping[str, Any]) -> Token:
    """Reads one token and its alternatives. The probabilities of tokens with the same text add up."""
    listed = step.get("top_logprobs") or ()
    if all(one["token"] != step["token"] for one in listed):
        listed = [*listed, step]
    sums: dict[str, float] = {}
    for one in listed:
        text, value = one["token"], one.get("logprob")
        if value is not None and math.isfinite(value):  # JSON has no minus infinity, so some write null.
            sums[text] = float(np.logaddexp(sums[text], value)) if text in sums else value
    return step["token"], sums
