"""The people of a study: who holds which link and seat, what each agreed to, and how their part ended."""

from dataclasses import dataclass, field
from enum import StrEnum

from mindcraft_jax.lab.play.practice import practice_world
from mindcraft_jax.lab.sim.world import World


class Ending(StrEnum):
    """How a person's part in the study ended."""

    FINISHED = "finished"
    NO_PARTNER = "no partner"
    PARTNER_LEFT = "partner left"
    LEFT = "left"
    REPLACED = "replaced"
    WITHDRAWN = "withdrawn"


@dataclass(frozen=True)
class Invited:
    """Seats get new links, and each link is a new person's. Whoever held such a seat is replaced."""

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
class Ended:
    """A person's part is over."""

    person: int
    ending: Ending


@dataclass(frozen=True)
class ExperimenterRelinked:
    """The experimenter's link is replaced."""

    link_id: str


RosterEvent = Invited | Arrived | Consented | Practised | Paired | Attended | Ended | ExperimenterRelinked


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
    pair: int | None = None
    player: int = 0
    consents: list[Consented] = field(default_factory=list)
    practice: World | None = field(default_factory=practice_world)
    """None once they have finished it."""
    saved_seconds: float = 0.0
    ending: Ending | None = None

    # The journal does not hold the rest, which starts afresh with the server.
    present: bool = False
    ready: bool = False
    unsaved_seconds: float = 0.0
    delay: float = 0.0
    """The seconds that they have spent in the waiting room, or for which they have held up their pair."""

    @property
    def link_works(self) -> bool:
        """False for good once they have been replaced or withdrawn."""
        return self.ending not in (Ending.REPLACED, Ending.WITHDRAWN)

    def consented_in(self, browser: str) -> bool:
        """Whether they have agreed to take part in the browser that has the key `browser`."""
        return any(consent.browser == browser for consent in self.consents)


class Roster:
    """Every person and seat, as the events so far have left them."""

    def __init__(self) -> None:
        self.people: dict[int, Person] = {}
        """By number, from 1."""
        self.seats: dict[int, dict[int, Person]] = {}
        """The latest holder of each seat, by pair and player."""
        self.experimenter_link_id = "experimenter"

    def apply(self, event: RosterEvent) -> None:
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
            case Ended(person, ending):
                self.people[person].ending = ending
            case ExperimenterRelinked(link_id):
                self.experimenter_link_id = link_id

    def _add(self, link_id: str, recruited: bool) -> Person:
        number = len(self.people) + 1
        self.people[number] = Person(number, link_id, recruited)
        return self.people[number]

    def _seat(self, person: Person, pair: int, player: int) -> None:
        seats = self.seats.setdefault(pair, {})
        if player in seats and seats[player].link_works:
            seats[player].ending = Ending.REPLACED
        seats[player], person.pair, person.player, person.delay = person, pair, player, 0.0
