"""The server behind a playing model: the prompt that it is sent, and the replies that are kept."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from mindcraft_jax import storage
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.lab.llm.client import Client, PromptRefused
from mindcraft_jax.lab.llm.kept import KeptReplies, request_name
from mindcraft_jax.lab.llm.replies import Reply, Request, check_parameters
from mindcraft_jax.lab.llm.templates import File, Template, read_prompt
from mindcraft_jax.lab.llm.truncation import check_token_count
from mindcraft_jax.lab.sim.agents.memory import Memory
from mindcraft_jax.lab.sim.chance import Chance
from mindcraft_jax.lab.sim.plans import random_deal
from mindcraft_jax.lab.sim.popups import random_popup
from mindcraft_jax.lab.sim.world import World

_HERE = Path(__file__).parent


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
        memory, popup = Memory(world.observe(1)), random_popup(world.plan, 0, Chance(0))[0]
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
        folder: Where replies are kept. One that is there is not asked for again.
        any_origin: Whether to use kept replies that came from another endpoint or model.
    """

    def __init__(
        self, client: Client, model: str, options: ModelOptions, folder: Path, *, any_origin: bool = False
    ) -> None:
        self.options, self._client, self._model = options, client, model
        self._template = Template(options.prompt, "The prompt")
        self._folder, self._any_origin = storage.absolute(folder), any_origin
        self._lock = threading.Lock()

    def check_origin(self) -> None:
        """Raises an error if the kept replies are another server's, whose games must not be continued."""
        self._kept.read_any()

    def reply(self, fields: Mapping[str, Any], schema: dict[str, Any]) -> Reply:
        """The model's reply to the prompt with these `fields`, in the form of `schema` if the server can."""
        messages = [{"role": "system", "content": self.options.rules}] if self.options.rules else []
        messages.append(
            {"role": "user", "content": self._template.render(fields, f"second {fields['second']}")}
        )
        merged = {"temperature": 0, "response_format": schema, **self.options.parameters}
        request = Request(self._model, messages, {key: one for key, one in merged.items() if one is not None})
        with self._lock:
            if reply := self._kept.read(name := request_name(request)):
                return reply
        try:
            check_token_count(request, reply := self._client.send(request))
        except PromptRefused as refusal:
            # Every later prompt would be too long as well, and the model would be blamed for the game.
            if refusal.too_long:
                raise MindCraftError(f"The prompt is too long for {self._client.name}: {refusal}") from None
            reply = Reply(str(refusal), refused=True)
        with self._lock:
            self._kept.write(name, reply)
        return reply

    @cached_property
    def _kept(self) -> KeptReplies:
        return KeptReplies(self._folder, self._client.origin(), any_origin=self._any_origin)
