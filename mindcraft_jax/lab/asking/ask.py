"""Asks a language model a split's questions, and scores and stores its answers like any run's."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from etils import epath

from mindcraft_jax import storage
from mindcraft_jax.config.config import Config
from mindcraft_jax.data.prepared import PreparedData
from mindcraft_jax.errors import MindCraftError, suggest
from mindcraft_jax.evaluation.summary import default_split
from mindcraft_jax.experiments.cross_validation import answered_games, assign_folds
from mindcraft_jax.experiments.outside import check_destination, score_outside
from mindcraft_jax.game.vocabulary import ANSWERS, KINDS
from mindcraft_jax.lab.asking.migration import format_1_reply
from mindcraft_jax.lab.asking.outcomes import Outcome, check_mostly_answers, score_warnings, token_summary
from mindcraft_jax.lab.asking.prompts import MAX_FRAMES, File, Prompt
from mindcraft_jax.lab.asking.questions import Examples, Item, answered_items, conversations
from mindcraft_jax.lab.llm.addresses import Endpoint
from mindcraft_jax.lab.llm.cache import ReplyCache, request_key
from mindcraft_jax.lab.llm.client import RETRIES, TIMEOUT, Client
from mindcraft_jax.lab.llm.parsing import answer_schema
from mindcraft_jax.lab.llm.replies import Origin, Reply, Request, chat_text, check_parameters
from mindcraft_jax.lab.llm.sending import send_all
from mindcraft_jax.own_files import refuse_foreign
from mindcraft_jax.runs.scores import CROSSVAL, Source
from mindcraft_jax.tasks.scores import Scores

FORMAT_VERSION = 1
KIND = "ask"
DEFAULT_PARAMETERS = {"temperature": 0, "logprobs": True, "top_logprobs": 20}
_REPLY_KEYS = ("format_version", "id", "reply", "predicted", "answer")

_log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class AskOptions:
    """The options of `ask`."""

    tasks: Sequence[str] = KINDS
    prompt: File | None = None
    """A Jinja template for each question."""
    rules: File | None = None
    """A text file for the system message."""
    examples: int = 0
    """How many answered questions of training games are shown first."""
    seed: int = 0
    """Chooses the examples."""
    frames: int = 0
    """How many frames of the observer's video are shown."""
    parameters: Mapping[str, Any] = field(default_factory=dict)
    """Added to each request. A value of None leaves a default out."""
    workers: int = 4
    """How many requests are open at once."""
    retries: int = RETRIES
    timeout: float = TIMEOUT
    """The seconds to wait for each reply."""
    reuse_replies: bool = False
    """Whether to use cached replies that came from another endpoint or model."""
    keep_going: bool = False
    """Whether to give a score even if most replies are no answer."""

    def __post_init__(self) -> None:
        for name, least in {"examples": 0, "frames": 0, "workers": 1, "retries": 0, "timeout": 1}.items():
            if not getattr(self, name) >= least:
                raise MindCraftError(f"{name} must be at least {least}, not {getattr(self, name)}.")
        if self.frames > MAX_FRAMES:
            raise MindCraftError(f"frames must be at most {MAX_FRAMES}, one a second, not {self.frames}.")
        for task in self.tasks or [""]:
            if task not in KINDS:
                raise MindCraftError(f"A language model cannot be asked {task!r}. {suggest(task, KINDS)}")
        check_parameters(self.parameters)

    def parameters_for(self, task: str) -> dict[str, Any]:
        """Returns the parameters for `task`: the defaults and its schema, with the user's changes."""
        merged = {**DEFAULT_PARAMETERS, "response_format": answer_schema(ANSWERS[task]), **self.parameters}
        if not merged["logprobs"]:
            merged |= {"logprobs": None, "top_logprobs": None}
        return {key: value for key, value in merged.items() if value is not None}


def ask(
    endpoint: str,
    model: str,
    data_dir: epath.PathLike,
    workdir: epath.PathLike,
    *,
    split: str | None = None,
    **options: Any,
) -> Scores:
    """Scores a language model behind an OpenAI-compatible server.

    Args:
        endpoint: The server's base URL, such as `http://127.0.0.1:8080/v1`.
        model: The model's name on that server.
        data_dir: A built dataset.
        workdir: Where replies and scores are stored. Replies that it already has are not asked for again.
        split: A split's name, or `crossval` for every game. The default is that of `evaluate`.
        **options: The command's other options. `tasks`, `prompt`, `rules`, `examples`, `seed` and `frames`
            decide what is asked. `parameters` is a dict that is added to each request, like `--set`.
            `workers`, `retries`, `timeout`, `reuse_replies` and `keep_going` decide how it is sent.
    """
    return AskRun(endpoint, model, data_dir, workdir, split, AskOptions(**options)).run()


class AskRun:
    """One run of `ask`, with the same arguments. It refuses mistakes before any request is paid for."""

    def __init__(
        self,
        endpoint: str,
        model: str,
        data_dir: epath.PathLike,
        workdir: epath.PathLike,
        split: str | None,
        options: AskOptions,
    ) -> None:
        self._endpoint, self._origin = endpoint, Origin(Endpoint.parse(endpoint).name)
        self._model, self._options = model, options
        self._prompt, self._data = Prompt(options.prompt, options.rules), PreparedData(data_dir)
        self._split, self._workdir = split or default_split(Config(), self._data), storage.absolute(workdir)
        self._listing = self._workdir / f"replies-{self._split}.jsonl"
        check_destination(workdir, self._split, Source(KIND, model), options.tasks)
        refuse_foreign(self._listing, _REPLY_KEYS)
        if self._split == CROSSVAL:
            assign_folds(answered_games(Config(), self._data))

        self._items = [
            one for one in answered_items(self._data, self._split) if one.case.task in options.tasks
        ]
        if not self._items:
            raise MindCraftError(f"The {self._split} split has no answers for {', '.join(options.tasks)}.")
        examples = Examples(self._data, self._split, options.examples, options.seed)
        chats = conversations(self._items, self._prompt, examples, options.frames)
        # Questions whose prompts are the same share a request.
        self._requests: dict[str, Request] = {}
        self._items_of: dict[str, list[Item]] = defaultdict(list)
        for item, messages in zip(self._items, chats, strict=True):
            request = Request(model, messages, options.parameters_for(item.case.task))
            self._requests[name := request_key(request)] = request
            self._items_of[name].append(item)

    def preview(self) -> dict[str, Any]:
        """Describes what `run` would do. It sends and writes nothing."""
        first, cache = next(iter(self._requests.values())), self._open_cache(self._origin)
        return {
            "prompt": chat_text(first.messages),
            "parameters": first.parameters,
            "split": self._split,
            "questions": len(self._items),
            "requests": sum(self._cached_reply(cache, name) is None for name in self._requests),
        }

    def run(self) -> Scores:
        """Sends the requests that have no reply yet, and stores and returns the scores."""
        options, refusal = self._options, f"Another job is running in {self._workdir}."
        client = Client(self._endpoint, retries=options.retries, timeout=options.timeout)
        with closing(client), storage.locked(self._workdir, "", refusal):
            outcomes: dict[str, Outcome] = {}
            try:
                self._collect(client, outcomes)
            finally:
                firsts = (outcomes.get(items[0].exported["id"]) for items in self._items_of.values())
                if summary := token_summary([one.reply for one in firsts if one]):
                    _log.info(summary)
            return self._store([outcomes[item.exported["id"]] for item in self._items])

    def _open_cache(self, origin: Origin) -> ReplyCache:
        return ReplyCache(self._workdir / "replies", origin, any_origin=self._options.reuse_replies)

    def _cached_reply(self, cache: ReplyCache, name: str) -> Reply | None:
        reply = cache.read(name)
        if reply and reply.origin.endpoint:
            return reply
        return format_1_reply(cache, self._requests[name], self._options.parameters)

    def _collect(self, client: Client, outcomes: dict[str, Outcome]) -> None:
        """Fills `outcomes`, by question, from the cached replies and then from new ones."""

        def read(name: str, reply: Reply) -> None:
            outcomes.update({item.exported["id"]: Outcome.read(item, reply) for item in self._items_of[name]})

        def check() -> None:
            if not self._options.keep_going:
                check_mostly_answers(outcomes.values(), len(self._items))

        def on_reply(name: str, reply: Reply) -> None:
            read(name, reply)
            check()

        cache = self._open_cache(origin := client.origin())
        uncached, migrated = {}, {}
        for name, request in self._requests.items():
            if (reply := self._cached_reply(cache, name)) is None:
                uncached[name] = request
                continue
            read(name, reply)
            if reply.origin.endpoint is None:
                migrated[name] = replace(reply, origin=origin)
        check()
        _log.info("%d questions; %d requests to send", len(self._items), len(uncached))
        earlier = set(outcomes)
        try:
            send_all(client, uncached, cache, on_reply, self._options.workers)
        except MindCraftError as error:
            was_answered = any(not outcomes[one].problem for one in outcomes.keys() - earlier)
            if was_answered or self._options.keep_going:
                raise MindCraftError(f"{error}\nThe replies so far are cached in {cache.folder}.") from None
            cache.discard_new()
            raise
        # Format 1 recorded no server. From now on its replies belong to the one that completed them.
        for name, reply in migrated.items():
            cache.write(name, reply)

    def _store(self, outcomes: Sequence[Outcome]) -> Scores:
        storage.write_json_lines(self._listing, map(_listing_row, outcomes))
        replies = [one.reply for one in outcomes if one.reply.sent is not None]
        settings = {key: getattr(self._options, key) for key in ("examples", "seed", "frames")} | {
            "parameters": dict(self._options.parameters),
            "rules": self._prompt.rules,
            "prompt": self._prompt.source,
            "sent": _distinct([reply.sent for reply in replies]),
            "origins": _distinct([asdict(reply.origin) for reply in replies]),
        }
        return score_outside(
            [one.prediction for one in outcomes],
            self._data,
            self._split,
            Source(KIND, self._model, settings),
            workdir=self._workdir,
            warnings=score_warnings(outcomes, self._model, self._listing.name),
        ).scores


def _listing_row(outcome: Outcome) -> dict[str, Any]:
    reply, prediction = outcome.reply, outcome.prediction
    row = (FORMAT_VERSION, outcome.id, reply.text, prediction.predicted, prediction.answer)
    return dict(zip(_REPLY_KEYS, row, strict=True)) | {
        "problem": outcome.problem,
        "prompt_tokens": reply.prompt_tokens,
        "completion_tokens": reply.completion_tokens,
    }


def _distinct(values: Sequence[Any]) -> list[Any]:
    return list({repr(value): value for value in values}.values())
