"""The server behind a playing model: the prompt that it is sent, and what is made of its replies."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from mindcraft_jax import storage
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.lab.llm.cache import ReplyCache, request_key
from mindcraft_jax.lab.llm.client import Client, PromptRefused
from mindcraft_jax.lab.llm.replies import CUT_SHORT, REFUSED, UNREADABLE, Reply, Request, check_parameters
from mindcraft_jax.lab.llm.sending import send_and_cache
from mindcraft_jax.lab.llm.templates import File, Template, read_prompt
from mindcraft_jax.lab.llm.truncation import TruncationCheck
from mindcraft_jax.lab.sim.agents.memory import Memory
from mindcraft_jax.lab.sim.plans import random_deal
from mindcraft_jax.lab.sim.popups import random_popup
from mindcraft_jax.lab.sim.randomness import StableRandom
from mindcraft_jax.lab.sim.world import World

_HERE = Path(__file__).parent
_UNUSABLE_BEFORE_STOPPING, _SHOWN_LENGTH = 8, 300
_ADVICE = {
    REFUSED: "Check that your key may use this model, and that the server's context holds the prompt.",
    CUT_SHORT: "They were cut short. Raise the limit with --set max_tokens=N.",
    UNREADABLE: "They do not end in the JSON that was asked for. Change --prompt, or use another "
    "folder and a server that takes a JSON schema.",
}
_Answer = TypeVar("_Answer")


@dataclass(frozen=True)
class ModelOptions:
    """All that decides how a model plays. Make one with `from_files`."""

    prompt: str
    """The text of a Jinja template."""
    rules: str
    """The system message."""
    parameters: dict[str, Any] = field(default_factory=dict)
    """Added to each request. A value of None leaves a default out."""
    max_requests: int = 100
    """For one seat in one game, popups included."""

    @classmethod
    def from_files(
        cls, prompt: File | None = None, rules: File | None = None, **others: Any
    ) -> "ModelOptions":
        """Reads `prompt` and `rules`, and tries the template out. `others` are the remaining fields."""
        prompt = prompt or _HERE / "prompt.jinja"
        options = cls(read_prompt(prompt), read_prompt(rules or _HERE / "rules.txt"), **others)
        world, template = World(*random_deal(0)), Template(options.prompt, str(prompt))
        memory, popup = Memory(world.observe(1)), random_popup(world.plan, 0, StableRandom(0))[0]
        turn = template.render(memory.fields(None), "a turn")
        if turn == template.render(memory.fields(None, popup), "a popup"):
            raise MindCraftError(
                f"{prompt} never shows a popup. Let it list {{{{ questions }}}}, if there are any."
            )
        return options

    def __post_init__(self) -> None:
        check_parameters(self.parameters)
        if self.max_requests < 1:
            raise MindCraftError(f"max_requests must be at least 1, not {self.max_requests}.")


class ModelServer:
    """One model at one endpoint. Several games may use it at once.

    Args:
        client: Sends the requests.
        model: The model's name on that server.
        options: The prompt and the parameters.
        folder: Where replies are cached. One that is there is not asked for again.
        any_origin: Whether to use cached replies that came from another endpoint or model.
        keep_going: Whether to play on when no reply can be used, and to count a prompt that the server
            refuses for its content as a bad reply.
    """

    def __init__(
        self,
        client: Client,
        model: str,
        options: ModelOptions,
        folder: Path,
        *,
        any_origin: bool = False,
        keep_going: bool = False,
    ) -> None:
        self.client, self.options, self._model = client, options, model
        self.observed: dict[str, set[str]] = {"served as": set(), "refused by the server": set()}
        """The names that replies gave the model, and what had to be changed or counted as a bad reply."""
        self._template = Template(options.prompt, "The prompt")
        self._folder, self._any_origin, self._keep_going = storage.absolute(folder), any_origin, keep_going
        self._truncation = TruncationCheck(client)
        self._has_answered = False
        self._unusable: list[tuple[str, str]] = []

    @cached_property
    def cache(self) -> ReplyCache:
        """The cached replies. Opening them asks the server what it has loaded."""
        return ReplyCache(self._folder, self.client.origin(), any_origin=self._any_origin)

    def ask(
        self, fields: Mapping[str, Any], schema: dict[str, Any], reader: Callable[[str], _Answer | None]
    ) -> tuple[Reply, _Answer | None]:
        """Sends a prompt, and returns the reply with what `reader` finds in it.

        Args:
            fields: Fill the prompt's template.
            schema: The form that the reply is to have, if the server can enforce one.
            reader: Reads the reply's text, and gives None if it is unusable.

        Raises:
            PromptRefused: If the prompt is too long, or is refused for its content without `keep_going`.
        """
        request = self._request(fields, schema)
        try:
            cached = self.cache.read(request_key(request))
            reply = cached or send_and_cache(self.client, request, self.cache, self._truncation)
        except PromptRefused as refusal:
            if refusal.too_long or not self._keep_going:
                self._note_unusable(REFUSED, str(refusal))
                raise
            self.observed["refused by the server"].add("some prompts")
            return Reply(str(refusal), refused=True), None
        changed = (key for key, value in request.parameters.items() if (reply.sent or {}).get(key) != value)
        self.observed["refused by the server"].update(list(changed))
        self.observed["served as"].add(reply.origin.model or self._model)
        answer, problem = reply.read(reader)
        if problem:
            self._note_unusable(problem, reply.text)
        else:
            self._has_answered = True
        return reply, answer

    def check_replies(self) -> None:
        """Raises an error if every reply so far was unusable. That is seldom the fault of a model's play."""
        if self._unusable and not (self._has_answered or self._keep_going):
            problem, text = self._unusable[0]
            raise MindCraftError(
                f"0 of {len(self._unusable)} replies of {self._model} could be used. One was "
                f"{text[:_SHOWN_LENGTH]!r}.\n{_ADVICE[problem]}\n"
                "To play on and count them against the model, give --keep-going."
            )

    def discard_if_unusable(self) -> None:
        """Takes this command's replies out of the cache if none could be used. Call it after play."""
        if self._unusable and not self._has_answered:
            self.cache.discard_new()

    def _note_unusable(self, problem: str, text: str) -> None:
        if not (self._has_answered or self._keep_going):
            self._unusable.append((problem, text))
        if len(self._unusable) >= _UNUSABLE_BEFORE_STOPPING:
            self.check_replies()

    def _request(self, fields: Mapping[str, Any], schema: dict[str, Any]) -> Request:
        system = [{"role": "system", "content": self.options.rules}] if self.options.rules else []
        prompt = {"role": "user", "content": self._template.render(fields, f"second {fields['second']}")}
        merged = {"temperature": 0, "response_format": schema, **self.options.parameters}
        parameters = {key: value for key, value in merged.items() if value is not None}
        return Request(self._model, [*system, prompt], parameters)
