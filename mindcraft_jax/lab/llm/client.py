"""A client for an OpenAI-compatible server, which retries and adapts to the parameters that it takes."""

import json
import logging
import os
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

import tenacity

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.lab.llm.completions import error_text, read_completion
from mindcraft_jax.lab.llm.failures import Change, Failure
from mindcraft_jax.lab.llm.replies import Origin, Reply, Request

KEY_VARIABLE = "OPENAI_API_KEY"
RETRIES, TIMEOUT = 6, 600.0

_PAUSES = tenacity.wait_exponential_jitter(initial=1, max=30, jitter=0.5)
_LONGEST_PAUSE, _LISTING_TIMEOUT = 300.0, 10.0
_SHOWN_LENGTH = 400
_ADVICE = {
    400: "A parameter can be changed with --set KEY=VALUE, or left out with --set KEY=null.",
    401: "The key comes from the environment variable {}.",
    404: "Check the model's name, and the endpoint, which usually ends in /v1.",
    429: "Try fewer --workers.",
}

_log = logging.getLogger(__name__)


class PromptRefused(MindCraftError):
    """The server refused one prompt for its length or its content. Other prompts may succeed."""

    def __init__(self, said: str, too_long: bool = False) -> None:
        super().__init__(said)
        self.too_long = too_long


class Cancelled(Exception):
    """`Client.cancel` was called before the request could be sent."""


def endpoint_name(endpoint: str) -> str:
    """The host, port and path of a URL, without any password. Raises an error if it is no URL."""
    with suppress(ValueError):
        url = urlsplit(endpoint)
        if url.scheme in ("http", "https") and url.hostname and url.port != 0:
            return url.netloc.rpartition("@")[2].lower() + url.path.rstrip("/")
    raise MindCraftError(f"The endpoint is a URL such as http://127.0.0.1:8080/v1, not {endpoint!r}.")


class Client:
    """Sends chat requests to one server. Several threads may use it at once.

    Args:
        endpoint: The server's base URL.
        retries: How often a request is sent again after a failure that may pass.
        timeout: The seconds to wait for each reply.
        key_variable: The environment variable that holds the server's key, if it needs one.
    """

    def __init__(
        self, endpoint: str, *, retries: int, timeout: float, key_variable: str = KEY_VARIABLE
    ) -> None:
        import openai

        if not (retries >= 0 and timeout >= 1):
            raise MindCraftError(
                f"retries must be at least 0 and timeout at least 1, not {retries} and {timeout}."
            )
        self.name = endpoint_name(endpoint)  # Given an empty endpoint, the library would turn to OpenAI's.
        self._key, self._retries = os.environ.get(key_variable, "").strip(), retries
        self._key_variable = key_variable
        # The library's own retries would repeat a request for which there is no quota, and miss an error
        # inside an HTTP 200.
        self._api = openai.OpenAI(
            base_url=endpoint, api_key=self._key or "none", max_retries=0, timeout=timeout
        )
        self._changes: list[Change] = []
        self._cancelled = threading.Event()

    def send(self, request: Request) -> Reply:
        """The reply to `request`. A parameter that the server refuses is changed here and in later requests.

        Raises:
            PromptRefused: If the server refuses this prompt.
            MindCraftError: If it fails in any other way, after the retries.
        """
        attempts = tenacity.Retrying(
            retry=tenacity.retry_if_exception(lambda error: isinstance(error, Failure) and error.may_pass),
            stop=tenacity.stop_after_attempt(self._retries + 1),
            wait=self._pause,
            sleep=self._sleep,
            reraise=True,
        )
        while True:
            sent = dict(request.parameters)
            for change in self._changes:
                sent = change.apply(sent)
            try:
                reply = attempts(self._post, replace(request, parameters=sent))
            except Failure as failure:
                self._adapt(failure, sent)
            else:
                return replace(reply, sent=sent, origin=Origin(self.name, reply.origin.model, self._weights))

    def origin(self) -> Origin:
        """What can be known of the server without paying for a request. The server may be down."""
        import openai

        with suppress(openai.OpenAIError, ValueError, LookupError, TypeError, AttributeError):
            listing = self._api.models.with_raw_response.list(timeout=_LISTING_TIMEOUT)
            (model,) = json.loads(listing.content)["data"]
            # Under an alias, vLLM still gives the model's path and llama.cpp its size.
            facts = (model["id"], model.get("root"), (model.get("meta") or {}).get("size"))
            return Origin(self.name, weights=" ".join(str(fact) for fact in facts if fact))
        return Origin(self.name)

    def cancel(self) -> None:
        """Ends every pause between retries, and lets no new request start."""
        self._cancelled.set()

    def close(self) -> None:
        """Cancels, and closes the connections without waiting for replies."""
        self.cancel()
        self._api.close()

    @cached_property
    def _weights(self) -> str | None:
        return self.origin().weights

    def _post(self, request: Request) -> Reply:
        import openai

        if self._cancelled.is_set():
            raise Cancelled
        messages: Any = request.messages
        try:
            response = self._api.chat.completions.with_raw_response.create(
                model=request.model, messages=messages, extra_body=request.parameters
            )
        except openai.APIStatusError as error:
            said = error_text(error.body or error.message)
            raise Failure(said, error.status_code, _retry_after(error.response.headers)) from None
        except openai.APIConnectionError as error:
            raise Failure(error_text(error.__cause__ or error)) from None
        try:
            return read_completion(json.loads(response.content), _retry_after(response.headers))
        except (ValueError, LookupError, TypeError, AttributeError):
            raise self._error("sent no chat completion", error_text(response.text)) from None

    def _adapt(self, failure: Failure, sent: Mapping[str, Any]) -> None:
        """Notes the change that a failure calls for. If none would help, raises the error for the user."""
        if failure.out_of_quota:
            raise self._error("says that the quota or the credit is used up", failure.said) from None
        if failure.of_the_prompt:
            raise PromptRefused(self._shown(failure.said), failure.too_long) from None
        if failure.status is None:
            raise self._error("did not answer", failure.said) from None
        if (change := failure.remedy(sent)) is None:
            advice = _ADVICE.get(failure.status, "").format(self._key_variable)
            raise self._error(f"gave error {failure.status}", failure.said, advice) from None
        if change not in self._changes:
            self._changes.append(change)
            _log.warning("The server refused a parameter, so %s: %s", change, self._shown(failure.said))

    def _pause(self, state: tenacity.RetryCallState) -> float:
        failure = state.outcome and state.outcome.exception()
        assert isinstance(failure, Failure)
        if state.attempt_number == 1 and self._retries:
            _log.info("Trying a request again: %s", self._shown(failure.said))
        return min(failure.retry_after, _LONGEST_PAUSE) if failure.retry_after else _PAUSES(state)

    def _sleep(self, seconds: float) -> None:
        self._cancelled.wait(seconds)

    def _shown(self, said: str) -> str:
        return (said.replace(self._key, "(the key)") if self._key else said)[:_SHOWN_LENGTH]

    def _error(self, what: str, said: str, advice: str = "") -> MindCraftError:
        return MindCraftError(f"The server at {self.name} {what}: {self._shown(said)}\n{advice}".strip())


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for header, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if (seconds := float(headers[header]) * unit) > 0:
                return seconds
    return None
