"""A study's settings, its folder, and the tokens of its links."""

import hmac
import math
import re
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

from mindcraft_jax import storage
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.types import PERSON
from mindcraft_jax.lab.play.events import Event
from mindcraft_jax.lab.play.journal import FORMAT_VERSION, Journal, make_durable
from mindcraft_jax.lab.play.people import RecruiterId, RosterEvent
from mindcraft_jax.lab.play.upgrade import upgrade_journals
from mindcraft_jax.lab.sim.agents.model_server import ModelOptions
from mindcraft_jax.lab.sim.agents.specs import SCRIPTED, class_of, model_of, played_by
from mindcraft_jax.lab.sim.plans import USUAL_COMPLEXITY, check_generator

STUDY_FOLDER = ".mindcraft-play"
"""Hidden, so that the readers of games pass over it."""
UNFINISHED = "unfinished"
"""In the study's folder, the games that are kept out of the dataset."""
MOST_PAIRS = 999
_FIXED = ("partner", "plans", "complexity", "seed")
_CODE_OR_ADDRESS = re.compile(r"[\w-]{1,100}|https?://[^\s/]\S*")
_USUAL_CONSENT = """\
You will play a few short games with a partner, for research on how people work together.

Your moves, your chat and your answers to questions about the game are recorded, and may be shared as \
research data. This site does not record your name or your address. If a recruiting site sent you, your id \
there is kept so that you can be paid, and is not shared. Please type nothing that could identify you or \
anyone else.

Taking part is voluntary. You can stop at any time by closing this page, and you can ask the researchers to \
erase your games."""


@dataclass(frozen=True)
class Settings:
    """What a study remembers. The command's options of the same names set all but the secret."""

    secret: str
    seed: int
    games: int
    """For each pair."""
    partner: str
    plans: str
    complexity: tuple[int, int] | None
    consent: str
    max_people: int = 20
    """How many may join by the public link."""
    wait: float = 10.0
    """The minutes after which someone who came by the public link is released from waiting."""
    completion: str | None = None
    """The code or address for someone who has finished."""
    released_completion: str | None = None
    """The code or address for someone who was released. None stands for `completion`."""
    model: ModelOptions | None = None
    """For a partner that is a language model."""

    @classmethod
    def usual(cls) -> "Settings":
        """The settings of a new study that was given no options."""
        return cls(secrets.token_hex(32), secrets.randbits(63), 4, "person", "authors", None, _USUAL_CONSENT)

    def __post_init__(self) -> None:
        check_generator(self.plans, self.complexity)
        if self.games < 1:
            raise MindCraftError(f"A pair plays at least one game, not {self.games}.")
        if not 1 <= self.max_people <= MOST_PAIRS:
            raise MindCraftError(f"--max-people is from 1 to {MOST_PAIRS}, not {self.max_people}.")
        if not 0 < self.wait < math.inf:
            raise MindCraftError(f"--wait is a number of minutes above 0, not {self.wait:g}.")
        for completion in (self.completion, self.released_completion):
            if completion is not None and not _CODE_OR_ADDRESS.fullmatch(completion):
                raise MindCraftError(
                    "A completion is a code of letters and digits, or an address that starts with https://, "
                    f"not {completion!r}."
                )

    @property
    def played_by(self) -> tuple[str, str]:
        """What has seat 1 and seat 2."""
        return PERSON, played_by(self.partner) if self.has_machine else PERSON

    @property
    def has_machine(self) -> bool:
        """Whether seat 2 is not a person's."""
        return self.partner != PERSON

    @property
    def machine(self) -> str | None:
        """What a volunteer is told that their partner is, if it is no person."""
        if model := model_of(self.partner):
            return f"the language model {model.name}"
        return {PERSON: None, SCRIPTED: "a script"}.get(self.partner, "a program")

    @property
    def consent_text(self) -> str:
        """All that a volunteer agrees to. No text of the experimenter's can leave out what the partner is."""
        if not self.has_machine:
            return self.consent
        if model := model_of(self.partner):
            where = f"the server at {model.host}, where the model runs"
        elif elsewhere := class_of(self.partner).sends_chat_to:
            where = elsewhere
        else:
            where = "that program, which runs on this site's server"
        return (
            f"Your partner is a machine, not a person: {self.machine}. Your chat, and what your partner sees "
            f"you do in the game, is sent to {where}.\n\n{self.consent}"
        )

    @property
    def seats(self) -> tuple[int, ...]:
        """The players who are people."""
        return tuple(seat for seat, who in enumerate(self.played_by, 1) if who == PERSON)


@dataclass(frozen=True)
class Study:
    """Where a study is kept, and how it is run."""

    out: Path
    settings: Settings

    @property
    def folder(self) -> Path:
        """Holds all that is not to be shared."""
        return self.out / STUDY_FOLDER

    def token(self, link_id: str) -> str:
        """The 128 bits in the link with `link_id`. Only the secret gives them, and none tells of another."""
        return hmac.new(self.settings.secret.encode(), link_id.encode(), "sha256").hexdigest()[:32]

    def replies_folder(self, game: str) -> Path:
        """Holds a model's replies in the game named `game`, until that game is written or erased."""
        return self.folder / "replies" / game

    def pair_files(self) -> dict[int, Path]:
        """The pairs' journals that exist, by number."""
        return {int(path.stem[-3:]): path for path in sorted(self.folder.glob("pair[0-9][0-9][0-9].jsonl"))}

    def pair_journal(self, pair: int) -> Journal[Event]:
        """The games of the pair with the number `pair`."""
        return Journal(self.folder / f"pair{pair:03d}.jsonl", get_args(Event))

    def roster_journal(self) -> Journal[RosterEvent]:
        """The people, their links and their consent."""
        return Journal(self.folder / "people.jsonl", get_args(RosterEvent))

    def recruiter_journal(self) -> Journal[RecruiterId]:
        """The ids for payment. No other file holds them."""
        return Journal(self.folder / "recruiter_ids.jsonl", [RecruiterId])


@contextmanager
def open_study(out: Path, asked: Mapping[str, Any]) -> Iterator[Study]:
    """Starts a study or carries it on, and keeps any other server out of it.

    Args:
        out: The study's folder.
        asked: Fields of `Settings`. Those that are not given stay as they were.
    """
    if out.exists() and not out.is_dir():
        raise MindCraftError(f"{out}: this is a file. Give a folder for the games.")
    journal: Journal[Settings] = Journal(out / STUDY_FOLDER / "study.jsonl", [Settings])
    lock_file = journal.path.with_name("server.lock")
    _settings(journal, asked)  # A mistake leaves nothing behind.
    if lock_file.is_symlink() or (lock_file.exists() and lock_file.stat().st_size):
        raise MindCraftError(f"{lock_file}: `mindcraft play` did not write this file. Give another folder.")
    journal.path.parent.mkdir(parents=True, exist_ok=True)
    refusal = f"Another `mindcraft play` is serving {out}. Stop it first."
    with storage.locked(storage.absolute(lock_file.parent), lock_file.stem, refusal):
        stored, settings = _settings(journal, asked)
        study = Study(out, settings)
        if journal.version < FORMAT_VERSION:
            upgrade_journals(journal, study.roster_journal(), study.pair_files(), settings.seats)
        if settings != stored:
            journal.append(settings)
            make_durable(out)
        yield study


def _settings(journal: Journal[Settings], asked: Mapping[str, Any]) -> tuple[Settings | None, Settings]:
    """As they are stored, and as they are to be."""
    history: list[Settings] = []
    journal.replay(history.append)
    if not history:
        if other := next(
            (path for path in journal.path.parent.glob("*.jsonl") if path != journal.path), None
        ):
            raise MindCraftError(
                f"{journal.path} is missing or empty, but {other.name} lies beside it. Restore it."
            )
        new = replace(Settings.usual(), **asked)
        if new.plans == "authors":
            new = replace(new, complexity=new.complexity or USUAL_COMPLEXITY)
        if model_of(new.partner):
            new = replace(new, model=new.model or ModelOptions.from_files())
        return None, _with_partner_checked(new)
    for name in _FIXED:
        if name in asked and asked[name] != (was := getattr(history[-1], name)):
            raise MindCraftError(
                f"The study in {journal.path.parent.parent} began with {name} {was}, not {asked[name]}. "
                f"Leave out --{name} to carry it on, or give another folder."
            )
    if history[-1].model and asked.get("model", history[-1].model) != history[-1].model:
        raise MindCraftError(
            f"The study in {journal.path.parent.parent} began with other options for its model. Leave out "
            "--prompt, --rules, --set and --max-requests to carry it on, or give another folder."
        )
    return history[-1], _with_partner_checked(replace(history[-1], **asked))


def _with_partner_checked(settings: Settings) -> Settings:
    if not model_of(settings.partner):
        if settings.model:
            raise MindCraftError("--prompt, --rules, --set and --max-requests need --partner llm:MODEL@URL.")
        if settings.has_machine:
            class_of(settings.partner)
    return settings
