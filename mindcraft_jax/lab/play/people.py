"""The people of a study: who holds which link and seat, what each agreed to, and how their part ended."""

import time
from dataclasses import dataclass, field
from enum import StrEnum
from urllib.parse import quote

from mindcraft_jax.lab.play.practice import practice_world
from mindcraft_jax.lab.play.settings import ID_FIELD, Settings
from mindcraft_jax.lab.sim.world import World


class Ending(StrEnum):
    """Why a person's part in the study ended. docs/reference/play.md defines each."""

    FINISHED = "finished"
    NO_PARTNER = "no partner"
    PARTNER_LEFT = "partner left"
    PARTNER_FAILED = "partner failed"
    INTERRUPTED = "interrupted"
    RELEASED = "released"
    REPLACED = "replaced"
    WITHDRAWN = "withdrawn"
    LEFT = "left"
    TIMED_OUT = "timed out"
    UNUSED = "unused"


@dataclass(frozen=True)
class Invited:
    """Seats get new links, and each link is a new person's."""

    pair: int
    link_ids: dict[int, str]
    """By player. A link's token is made from its id and the study's secret."""


@dataclass(frozen=True)
class Arrived:
    """Someone joins by the public link."""

    link_id: str


@dataclass(frozen=True)
class Consented:
    """A person agrees to the text, as they must in each browser that they use."""

    person: int
    text: str
    browser: str
    """A random key that the browser keeps."""
    at: float


@dataclass(frozen=True)
class Practised:
    """A person finishes the practice, or skips it."""

    person: int


@dataclass(frozen=True)
class Paired:
    """People leave the waiting room, and take a new pair's seats in order."""

    pair: int
    people: tuple[int, ...]


@dataclass(frozen=True)
class Attended:
    """Real time that people have spent in the study since the last such event."""

    seconds: dict[int, float]
    """By person."""


@dataclass(frozen=True)
class Stalled:
    """People begin to keep the study waiting, with no excuse. Of a pair, the first to do so is at fault."""

    people: tuple[int, ...]


@dataclass(frozen=True)
class Resumed:
    """People no longer keep the study waiting, or now have an excuse."""

    people: tuple[int, ...]


@dataclass(frozen=True)
class Ended:
    """A person's part is over. This is written once, and every page and table reads it."""

    person: int
    ending: Ending
    at: float
    completion: str | None = None
    """The code or address by which they are paid. It holds `ID_FIELD` in place of their recruiter's id."""
    reference: str | None = None
    """For someone with no completion, a code that only the experimenter knows."""


@dataclass(frozen=True)
class Withdrawn:
    """A person's games are to be erased. Their ending stays, so that they can be paid."""

    person: int


@dataclass(frozen=True)
class ExperimenterRelinked:
    """The experimenter's link is replaced."""

    link_id: str


RosterEvent = (
    Invited
    | Arrived
    | Consented
    | Practised
    | Paired
    | Attended
    | Stalled
    | Resumed
    | Ended
    | Withdrawn
    | ExperimenterRelinked
)


@dataclass(frozen=True)
class RecruiterId:
    """The id by which a recruiter pays the holder of a link. It has a journal to itself."""

    link_id: str
    id: str


@dataclass(eq=False)
class Person:
    """The holder of one link."""

    number: int
    link_id: str
    recruited: bool
    """Whether they came by the public link."""
    predecessor: "Person | None" = None
    """Whose seat they were given, if anyone's."""
    recruiter_id: str | None = None
    pair: int | None = None
    player: int = 0
    consents: list[Consented] = field(default_factory=list)
    practice: World | None = field(default_factory=practice_world)
    """None once they have finished it."""
    saved_seconds: float = 0.0
    stall_order: int | None = None
    """While they stall, the number of the `Stalled` event that says so."""
    ended: Ended | None = None
    withdrawn: bool = False

    # The journal does not hold the rest, which starts afresh with the server.
    present: bool = False
    ready: bool = False
    unsaved_seconds: float = 0.0
    awaited_seconds: float = 0.0
    """How long the study has been waiting for them."""
    waiting_seconds: float = 0.0
    """How long they have been waiting in the waiting room, or for a machine."""
    excuse: Ending | None = Ending.INTERRUPTED
    """How they end if they never return, when the study let them down first, as a stopped server does."""

    @property
    def has_time_limit(self) -> bool:
        """Whether `--wait` applies. A pair that the experimenter invited may meet at any time."""
        return self.predecessor.has_time_limit if self.predecessor else self.recruited

    @property
    def link_retired(self) -> bool:
        """Whether their link can no longer be used to consent, in any browser."""
        ending = self.ended and self.ended.ending
        return self.withdrawn or ending in (Ending.REPLACED, Ending.UNUSED)

    @property
    def completion(self) -> str | None:
        """The code or address that they ended on, with their recruiter's id filled in.

        An address that needs the id is None once the ids have been deleted.
        """
        code = self.ended.completion if self.ended else None
        if code and ID_FIELD in code:
            return self.recruiter_id and code.replace(ID_FIELD, quote(self.recruiter_id, safe=""))
        return code

    def consented_in(self, browser: str) -> bool:
        """Returns whether they have agreed to take part in the browser that has the key `browser`."""
        return any(consent.browser == browser for consent in self.consents)

    def end_event(self, ending: Ending, settings: Settings, at: float | None = None) -> Ended:
        """Returns the event that ends their part, with the code that `settings` give for `ending`."""
        at = round(time.time(), 3) if at is None else at
        if not self.consents:
            return Ended(self.number, Ending.UNUSED, at)
        own_code = settings.token(f"code {self.link_id}")[:8].upper()
        released_code = settings.released_completion or settings.completion
        code = (settings.completion if ending == Ending.FINISHED else released_code) or own_code
        # A recruiter may pay on its own code unasked, so someone who walked away is not given it.
        if ending in (Ending.LEFT, Ending.TIMED_OUT) or (ID_FIELD in code and not self.recruiter_id):
            return Ended(self.number, ending, at, reference=own_code)
        return Ended(self.number, ending, at, completion=code)


class Roster:
    """Every person and seat, as the events so far have left them."""

    def __init__(self) -> None:
        self.people: dict[int, Person] = {}
        """By number, from 1."""
        self.seats: dict[int, dict[int, Person]] = {}
        """The latest holder of each seat, by pair and player."""
        self.experimenter_link_id = "experimenter"
        self._stalls = 0

    def apply(self, event: RosterEvent | RecruiterId) -> None:
        """Changes the roster by one `event`."""
        match event:
            case Invited(pair, link_ids):
                for player, link_id in link_ids.items():
                    self._seat(self._add(link_id, recruited=False), pair, player)
            case Arrived(link_id):
                self._add(link_id, recruited=True)
            case Consented(person):
                self.people[person].consents.append(event)
            case Practised(person):
                self.people[person].practice = None
            case Paired(pair, people):
                for player, person in enumerate(people, 1):
                    self._seat(self.people[person], pair, player)
            case Attended(seconds):
                for person, spent in seconds.items():
                    self.people[person].saved_seconds += spent
            case Stalled(people) | Resumed(people):
                self._stalls += 1
                for person in people:
                    self.people[person].stall_order = self._stalls if isinstance(event, Stalled) else None
                    self.people[person].awaited_seconds = 0.0
            case Ended(person):
                self.people[person].ended = event
            case Withdrawn(person):
                self.people[person].withdrawn = True
            case ExperimenterRelinked(link_id):
                self.experimenter_link_id = link_id
            case RecruiterId(link_id, recruiter_id):
                for holder in self.people.values():
                    if holder.link_id == link_id:
                        holder.recruiter_id = recruiter_id

    def _add(self, link_id: str, recruited: bool) -> Person:
        number = len(self.people) + 1
        self.people[number] = Person(number, link_id, recruited)
        return self.people[number]

    def _seat(self, person: Person, pair: int, player: int) -> None:
        seats = self.seats.setdefault(pair, {})
        person.predecessor, seats[player] = seats.get(player), person
        person.pair, person.player, person.stall_order, person.awaited_seconds = pair, player, None, 0.0
