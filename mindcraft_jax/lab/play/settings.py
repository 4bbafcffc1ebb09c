"""A study's settings, and the tokens of its links."""

import hmac
import math
import re
import secrets
from dataclasses import dataclass

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.types import PERSON
from mindcraft_jax.lab.sim.agents.model_server import ModelOptions
from mindcraft_jax.lab.sim.agents.specs import SCRIPTED, class_of, model_of, played_by
from mindcraft_jax.lab.sim.plans import check_generator

MAX_PAIRS = 999
ID_FIELD = "{id}"
"""In a completion address, this stands for the participant's id at the recruiter."""
SONA_PLACEHOLDER = re.compile(r"(?<==)X{4,}(?=&|$)", re.IGNORECASE)
_OTHER_PLACEHOLDER = re.compile(r"\$?[{\[<][^&]*|%[A-Z]{2,}_[A-Z_]+%")
_CODE_OR_ADDRESS = re.compile(r"[\w-]{1,100}|https?://[^\s/]\S*")
_DEFAULT_CONSENT = """\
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
    """The minutes for which someone who came by the public link waits, or is waited for."""
    completion: str | None = None
    """The code or address for someone who has finished."""
    released_completion: str | None = None
    """The code or address for someone who was released. None stands for `completion`."""
    model: ModelOptions | None = None
    """For a partner that is a language model."""

    @classmethod
    def default(cls) -> "Settings":
        """Returns the settings of a new study that was given no options."""
        return cls(
            secrets.token_hex(32), secrets.randbits(63), 4, "person", "authors", None, _DEFAULT_CONSENT
        )

    def __post_init__(self) -> None:
        check_generator(self.plans, self.complexity)
        if self.games < 1:
            raise MindCraftError(f"A pair plays at least one game, not {self.games}.")
        if not 1 <= self.max_people <= MAX_PAIRS:
            raise MindCraftError(f"--max-people is from 1 to {MAX_PAIRS}, not {self.max_people}.")
        if not 0 < self.wait < math.inf:
            raise MindCraftError(f"--wait is a number of minutes above 0, not {self.wait:g}.")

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

    def token(self, link_id: str) -> str:
        """Returns the 128 bits in the link with `link_id`. They cannot be guessed without the secret."""
        return hmac.new(self.secret.encode(), link_id.encode(), "sha256").hexdigest()[:32]


def check_completion(completion: str) -> None:
    """Raises an error unless `completion` is a code or an address that a recruiter could accept."""
    if not _CODE_OR_ADDRESS.fullmatch(completion):
        raise MindCraftError(
            "A completion is a code of letters and digits, or an address that starts with https://, "
            f"not {completion!r}."
        )
    rest = completion.replace(ID_FIELD, "id")
    if found := SONA_PLACEHOLDER.search(rest) or _OTHER_PLACEHOLDER.search(rest):
        raise MindCraftError(
            f"The completion {completion} has the placeholder {found[0]}, so nobody would get credit. Write "
            f"{ID_FIELD} where each participant's own id belongs."
        )
