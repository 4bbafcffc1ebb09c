"""The client against the errors that providers give, on a scripted server."""

import itertools
from contextlib import closing

import pytest

from mindcraft_jax import MindCraftError
from mindcraft_jax.lab.llm.client import Client, PromptRefused
from mindcraft_jax.lab.llm.replies import Request

PARAMETERS = {
    "temperature": 0,
    "max_tokens": 900,
    "logprobs": True,
    "top_logprobs": 20,
    "response_format": {"type": "json_schema"},
}
NO_LOGPROBS = {"logprobs": None, "top_logprobs": None}


@pytest.fixture
def send(server):
    """Sends a request, to which the server first gives `responses` and then YES."""
    with closing(Client(server.url, retries=2, timeout=60)) as client:

        def run(*responses):
            script = itertools.chain(responses, itertools.repeat("YES"))
            server.respond = lambda body: next(script)
            return client.send(Request("tiny", [{"role": "user", "content": "Well?"}], PARAMETERS))

        yield run


def error(status, message, **details):
    return status, {"error": {"message": message, **details}}


@pytest.mark.parametrize(
    ("response", "changes"),
    [
        (
            (400, "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."),
            {"max_tokens": None, "max_completion_tokens": 900},
        ),
        ((422, "max_tokens: Extra inputs are not permitted"), {"max_tokens": None}),
        ((400, "'temperature' does not support 0 with this model."), {"temperature": None}),
        ((400, "`temperature` is deprecated for this model."), {"temperature": None}),
        ((403, "You are not allowed to request logprobs from this model"), NO_LOGPROBS),
        ((400, [error(400, "Logprobs is not enabled for models/gemini-2.5-pro", code=400)[1]]), NO_LOGPROBS),
        (
            (400, "Requested sample logprobs of 20, which is greater than max allowed: 10"),
            {"top_logprobs": 10},
        ),
        ((400, "Range of top_logprobs should be [0, 5]."), {"top_logprobs": 5}),
        (error(400, "This type is unavailable", param="response_format"), {"response_format": None}),
    ],
)
def test_a_refused_parameter_is_changed_once(send, server, response, changes):
    wanted = {key: value for key, value in (PARAMETERS | changes).items() if value is not None}
    assert send(response).sent == send().sent == wanted
    assert [
        {key: body[key] for key in body.keys() - {"model", "messages"}} for body in server.bodies[1:]
    ] == [wanted] * 2


@pytest.mark.parametrize(
    "response",
    [
        (503, "busy"),
        (429, "You exceeded your current quota. GenerateRequestsPerMinutePerProjectPerModel"),
        error(200, "Provider returned error", code=502),
        {"message": {"content": "NO"}, "finish_reason": "abort"},
        {"message": {"content": "NO"}, "finish_reason": "error"},
        {"message": {"content": None}, "finish_reason": None},
    ],
)
def test_a_temporary_failure_is_sent_again(send, server, response):
    assert (send(response, response).text, len(server.bodies)) == ("YES", 3)
    with pytest.raises(MindCraftError, match="gave error"):
        send(*[response] * 3)


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (error(429, "You exceeded your current quota", code="insufficient_quota"), "used up"),
        (error(429, "Quota", details=[{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}]), "used up"),
        ((400, "Your credit balance is too low to access the API."), "used up"),
        (error(200, "Add more", code=402), "used up"),
        ((400, "Could not finish the message because max_tokens was reached."), "--set KEY=VALUE"),
        ((404, "No such model"), "model's name"),
        ((200, ["YES"]), "no chat completion"),
    ],
)
def test_a_lasting_failure_stops_at_once(send, server, response, cause):
    with pytest.raises(MindCraftError, match=cause) as raised:
        send(response)
    assert (raised.type, len(server.bodies)) == (MindCraftError, 1)


@pytest.mark.parametrize(
    "response",
    [
        error(400, "Please reduce the length of the messages.", code="context_length_exceeded"),
        (400, "prompt is too long: 250000 tokens > 200000 maximum"),
        (400, "'max_tokens' is too large: 900. This model's maximum context length is 1024 tokens"),
        (403, "This model requires moderation, and your input was flagged"),
        (413, "No"),
    ],
)
def test_a_refused_prompt_changes_nothing_for_the_others(send, response):
    with pytest.raises(PromptRefused):
        send(response)
    assert send().sent.keys() == PARAMETERS.keys()


@pytest.mark.parametrize(
    "choice",
    [
        {"message": {"content": None, "refusal": "NO"}, "finish_reason": "stop"},
        {"message": {"content": "YES"}, "finish_reason": "content_filter"},
        {"finish_reason": "content_filter: PROHIBITED_CONTENT"},
    ],
)
def test_a_refusal_inside_a_reply_is_marked(send, choice):
    assert send(choice).refused


def test_reasoning_in_a_part_of_its_own_is_left_out_and_its_tokens_are_counted(send, server):
    server.usage = lambda body: {"prompt_tokens": 10, "completion_tokens": 1, "total_tokens": 50}
    parts = [{"type": "thinking", "text": "Answer: NO"}, {"type": "text", "text": "YES"}]
    reply = send({"message": {"content": parts}, "finish_reason": "stop"})
    assert (reply.text, reply.prompt_tokens, reply.completion_tokens) == ("YES", 10, 40)
