"""Decides what to do about a server's error: try again, change a parameter, skip the prompt, or stop.

Servers agree on no error codes, so this goes by their words as well.
"""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

_QUOTA = (
    r"insufficient.(quota|credit|balance)|credit balance|billing.hard.limit|usage limits|per.?day|daily limit"
)
_LENGTH = (
    r"context.(length|size|window)|maximum model length|too many (input )?tokens|input token count"
    r"|(prompt|input|message|request).{0,20} too (long|large)"
)
_CONTENT = (
    r"content.?(filter|policy|management)|moderation|flagged|\bsafety\b|guardrail|invalid_prompt|prohibited"
)
_UNSUPPORTED = r"unsupported|not supported|unknown|unrecogni[sz]ed|not (permitted|allowed)|deprecated|instead"
_SCHEMA = r"response.?format|schema|structured.output|grammar|json.mode|\benum\b|max.?length"


class Change(NamedTuple):
    """What a server needs done to a parameter. If only the parameter is given, it is left out."""

    parameter: str
    new_name: str | None = None
    limit: int | None = None
    simplify: bool = False

    def apply(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        """Returns a copy of `parameters` with this change."""
        changed = dict(parameters)
        if self.simplify:
            return {key: _simplified(one) if key == self.parameter else one for key, one in changed.items()}
        if (value := changed.pop(self.parameter, None)) is not None and (self.new_name or self.limit):
            changed[self.new_name or self.parameter] = min(value, self.limit) if self.limit else value
        if self.parameter == "logprobs":
            changed.pop("top_logprobs", None)
        return changed

    def __str__(self) -> str:
        if self.new_name or self.simplify:
            return f"{self.parameter} is sent as {self.new_name or 'a simpler schema'}"
        return f"{self.parameter} is " + (f"lowered to {self.limit}" if self.limit else "left out")


def _simplified(schema: Any) -> Any:
    """Returns a JSON schema without what strict servers refuse: an empty choice, and a limit on length."""
    if not isinstance(schema, dict):
        return schema
    simple = {key: _simplified(value) for key, value in schema.items() if key != "maxLength"}
    if isinstance(choices := simple.get("enum"), list):
        simple["enum"] = [choice for choice in choices if choice != ""]
    return simple


class Failure(Exception):
    """A request that gave no reply.

    Args:
        message: The server's error as text, or the cause of a lost connection.
        status: The HTTP status or the error's own code. None if the server could not be reached.
        retry_after: The seconds for which the server asked us to wait.
    """

    def __init__(self, message: str, status: int | None = None, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.message, self.status, self.retry_after = message, status, retry_after

    @property
    def out_of_quota(self) -> bool:
        """Whether the credit or the day's quota is used up. A limit for each minute soon passes."""
        return self.status == 402 or (self.status in (400, 403, 429) and self._says(_QUOTA))

    @property
    def is_retryable(self) -> bool:
        """Whether the same request may succeed later."""
        passing = self.status is None or self.status in (408, 409, 429) or self.status >= 500
        return passing and not self.out_of_quota

    @property
    def refuses_prompt(self) -> bool:
        """Whether this prompt was refused for its length or its content, so that others may succeed."""
        return self.status == 413 or (self.status in (400, 403, 422) and self._says(f"{_LENGTH}|{_CONTENT}"))

    @property
    def too_long(self) -> bool:
        """Whether a refused prompt was refused for its length."""
        return self.status == 413 or self._says(_LENGTH)

    def suggested_change(self, sent: Mapping[str, Any]) -> Change | None:
        """Returns the change to the parameters in `sent` that the error calls for, if there is one."""
        if self.status not in (400, 403, 404, 422):
            return None
        if "logprobs" in sent and self._says(r"log.?prob"):
            # The error names the limit as a number by itself, unlike the 2.5 in a model's name.
            numbers = map(int, re.findall(r"(?<![\w.-])\d{1,3}(?![\w-]|\.\d)", self.message))
            asked = sent.get("top_logprobs")
            lower = [number for number in numbers if isinstance(asked, int) and 1 < number < asked]
            return Change("top_logprobs", limit=max(lower)) if lower else Change("logprobs")
        if "temperature" in sent and self._says("temperature"):
            return Change("temperature")
        # An error that only says that the limit was reached must not lift it.
        if "max_tokens" in sent and self._says("max_tokens") and self._says(_UNSUPPORTED):
            return Change("max_tokens", "max_completion_tokens" if self._says("max_completion") else None)
        if "response_format" in sent and self._says(_SCHEMA):
            schema = sent["response_format"]
            return Change("response_format", simplify=_simplified(schema) != schema)
        return None

    def _says(self, pattern: str) -> bool:
        return re.search(pattern, self.message, re.IGNORECASE) is not None
