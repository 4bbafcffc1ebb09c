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

import tenacity

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.lab.llm.addresses import Endpoint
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

    def __init__(self, message: str, too_long: bool = False) -> None:
        super().__init__(message)
        self.too_long = too_long


class Cancelled(Exception):
    """The client was cancelled before the request could be sent, or closed before its reply came."""


class Client:
    """Sends chat requests to one server. Several threads may use it at once.

    Args:
        endpoint: The server's base URL.
        retries: How often a request is sent again after a temporary failure.
        timeout: The seconds to wait for each reply.
        key_variable: The environment variable that holds the server's key, if it needs one.
    """

    def __init__(
        self, endpoint: str, *, retries: int, timeout: float, key_variable: str = KEY_VARIABLE
    ) -> None:
        import httpx2
        import openai

        if not (retries >= 0 and timeout >= 1):
            raise MindCraftError(
                f"retries must be at least 0 and timeout at least 1, not {retries} and {timeout}."
            )
        address = Endpoint.parse(endpoint)  # Given an empty endpoint, the library would turn to OpenAI's.
        self.name, proxy = address.name, address.proxy()
        self._key, self._retries = os.environ.get(key_variable, "").strip(), retries
        self._key_variable = key_variable
        self._route = f", reached through the proxy at {proxy.rpartition('@')[2]}," if proxy else ""
        try:
            transport = httpx2.HTTPTransport(proxy=proxy, limits=openai.DEFAULT_CONNECTION_LIMITS)
        except (ValueError, httpx2.InvalidURL):
            raise self._error("cannot be used", "a proxy is an http, https or socks5 URL.") from None
        # The library's own retries would repeat a request for which there is no quota, and miss an error
        # inside an HTTP 200.
        self._api = openai.OpenAI(
            base_url=address.base_url,
            default_query=address.query,
            api_key=self._key or "none",
            max_retries=0,
            timeout=timeout,
            http_client=openai.DefaultHttpxClient(transport=transport),
        )
        self._changes: list[Change] = []
        self._cancelled = threading.Event()

    def send(self, request: Request) -> Reply:
        """Sends `request`. A parameter that the server refuses is changed in this and all later requests.

        Raises:
            PromptRefused: If the server refuses this prompt.
            MindCraftError: If it fails in any other way, after the retries.
        """
        attempts = tenacity.Retrying(
            retry=tenacity.retry_if_exception(
                lambda error: isinstance(error, Failure) and error.is_retryable
            ),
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
                self._check_open()
                self._adapt(failure, sent)
            else:
                origin = Origin(self.name, reply.origin.model, self._weights)
                self._check_open()
                return replace(reply, sent=sent, origin=origin)

    def origin(self) -> Origin:
        """Returns what can be learnt of the server without paying for a request. It may be down."""
        import openai

        if self._cancelled.is_set():
            return Origin(self.name)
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
        """Cancels, and closes the connections. Replies that are on their way are thrown away."""
        self.cancel()
        self._api.close()

    @cached_property
    def _weights(self) -> str | None:
        return self.origin().weights

    def _check_open(self) -> None:
        if self._api.is_closed():
            raise Cancelled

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
            message = error_text(error.body or error.message)
            raise Failure(message, error.status_code, _retry_after(error.response.headers)) from None
        except openai.APIConnectionError as error:
            raise Failure(error_text(error.__cause__ or error)) from None
        try:
            return read_completion(json.loads(response.content), _retry_after(response.headers))
        except (ValueError, LookupError, TypeError, AttributeError):
            raise self._error("sent no chat completion", error_text(response.text)) from None

    def _adapt(self, failure: Failure, sent: Mapping[str, Any]) -> None:
        """Notes the change that a failure calls for. If none would help, raises the error for the user."""
        if failure.out_of_quota:
            raise self._error("says that the quota or the credit is used up", failure.message) from None
        if failure.refuses_prompt:
            refusal = self._error("refused the prompt", failure.message)
            raise PromptRefused(str(refusal), failure.too_long) from None
        if failure.status is None:
            raise self._error("did not answer", failure.message) from None
        if (change := failure.suggested_change(sent)) is None:
            advice = _ADVICE.get(failure.status, "").format(self._key_variable)
            raise self._error(f"gave error {failure.status}", failure.message, advice) from None
        if change not in self._changes:
            self._changes.append(change)
            _log.warning("The server refused a parameter, so %s: %s", change, self._redacted(failure.message))

    def _pause(self, state: tenacity.RetryCallState) -> float:
        failure = state.outcome and state.outcome.exception()
        assert isinstance(failure, Failure)
        if state.attempt_number == 1 and self._retries:
            _log.info("Trying a request again: %s", self._redacted(failure.message))
        return min(failure.retry_after, _LONGEST_PAUSE) if failure.retry_after else _PAUSES(state)

    def _sleep(self, seconds: float) -> None:
        self._cancelled.wait(seconds)

    def _redacted(self, message: str) -> str:
        return (message.replace(self._key, "(the key)") if self._key else message)[:_SHOWN_LENGTH]

    def _error(self, what: str, message: str, advice: str = "") -> MindCraftError:
        bypass = "To reach it directly, add its host to no_proxy." if self._route else ""
        lines = (f"The server at {self.name}{self._route} {what}: {self._redacted(message)}", advice, bypass)
        return MindCraftError("\n".join(filter(None, lines)))


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for header, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if (seconds := float(headers[header]) * unit) > 0:
                return seconds
    return None
