"""A game as facts: who said and reported what, and when. Protocols are applied later, in `views`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from jaxtyping import UInt8

FRAME_SIZE = 96
FRAME_SHAPE = (FRAME_SIZE, FRAME_SIZE, 3)
CAMERAS = ("player1", "player2", "third")
PLAYERS = (1, 2)
PERSON, SCRIPT = "person", "script"
MINECRAFT, OUR_WORLD = "minecraft", "mindcraft-jax"

Frames = UInt8[np.ndarray, "step 96 96 3"]
NO_FRAMES: Frames = np.zeros((0, *FRAME_SHAPE), np.uint8)


def partner_of(player: int) -> int:
    return 3 - player


@dataclass(frozen=True)
class PlanNode:
    """One material of a plan. With neither `ingredients` nor `mine`, its recipe is hidden.

    Attributes:
        material: The material's name, such as `RED_WOOL`.
        tool: The tool that is needed to pick it up.
        ingredients: The lower block, then the block that is placed on it to make the material.
        mine: The block that it is mined from, if it is not made of others.
    """

    material: str
    tool: str
    ingredients: tuple[str, str] | None = None
    mine: str | None = None

    @property
    def hidden(self) -> bool:
        return self.ingredients is None and self.mine is None


@dataclass(frozen=True)
class Plan:
    """The recipes that lead to the goal, in full and as each player was shown them. Node 0 is the goal.

    Attributes:
        full: Every node, with its recipe.
        player1: The nodes as player 1 was shown them. Some recipes may be hidden.
        player2: The same for player 2.
        disparate_skills: Whether the players hold different tools.
    """

    full: tuple[PlanNode, ...]
    player1: tuple[PlanNode, ...]
    player2: tuple[PlanNode, ...]
    disparate_skills: bool = False

    def of(self, player: int) -> tuple[PlanNode, ...]:
        return self.player1 if player == 1 else self.player2

    @property
    def disparate_knowledge(self) -> bool:
        return any(node.hidden for node in self.player1 + self.player2)


@dataclass(frozen=True)
class Utterance:
    """One line of chat.

    Attributes:
        second: Seconds since the game's start. It is negative before the start.
        player: The speaker, 1 or 2.
        text: The line as it was typed.
        move: Its dialogue move, if it is labelled. Labels are given with hindsight.
        items: Up to three materials, mines or tools that the move is about. A recipe has its product first.
    """

    second: int
    player: int
    text: str
    move: str | None = field(default=None, repr=False)
    items: tuple[str, ...] = field(default=(), repr=False)


@dataclass(frozen=True)
class Belief:
    """One question of a popup, and its answer.

    Attributes:
        about: `self` if the player is asked about themselves, and `other` if about their partner.
        material: The material that is asked about. A task question names none.
        answer: `NO`, `MAYBE` or `YES`, or for a task a material or `NOT_SURE`. None if it is unanswered.
    """

    about: str
    material: str | None = None
    answer: str | None = None


@dataclass(frozen=True)
class Report:
    """One player's answers to one popup of three questions.

    Attributes:
        second: When the answers were sent, in seconds since the game's start.
        player: Who answered, 1 or 2.
        status: Whether a material has been made.
        knowledge: Whether a player knows how to make a material.
        task: What a player is making now.
    """

    second: int
    player: int
    status: Belief
    knowledge: Belief
    task: Belief

    def belief(self, kind: str) -> Belief:
        return {"status": self.status, "knowledge": self.knowledge, "task": self.task}[kind]

    def mirrored(self) -> "Report":
        """Returns the popup that the other player saw at the same time, unanswered."""

        def mirror(belief: Belief) -> Belief:
            return Belief({"self": "other", "other": "self"}.get(belief.about, ""), belief.material)

        player = partner_of(self.player)
        return Report(self.second, player, mirror(self.status), mirror(self.knowledge), mirror(self.task))


@dataclass(frozen=True, eq=False)
class Video:
    """RGB frames, one for each second from the game's start. Make one with `Video.of(frames)`.

    Attributes:
        steps: The number of frames.
        load: Gives the frames as uint8 of shape (steps, 96, 96, 3). It may read them from disk on each call.
        sha256: The frames' hash, where that is known without loading them.
    """

    steps: int
    load: Callable[[], Frames]
    sha256: str = field(default="", kw_only=True)

    @classmethod
    def of(cls, frames: Frames) -> "Video":
        return cls(len(frames), frames.view)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Video) and np.array_equal(self.load(), other.load())


@dataclass(frozen=True)
class Game:
    """One game. Chat, reports and videos all go by *player*: player 1 is the first to join.

    Attributes:
        name: A name that no other game has.
        seconds: The game's length.
        utterances: The chat, in order.
        reports: Both players' answers to the popups.
        plan: The recipes, if they are known.
        videos: By camera: `player1`, `player2`, `third`. Any may be missing, or shorter than the game.
        accounts: The account numbers of player 1 and player 2.
        start: The start in seconds since midnight, for a game read from logs.
        collection: `main_logs`, `saved_logs` or `new_logs`, for a game in one of those folders.
        split: `train`, `validation` or `test`, if it has been given one.
        fold: Its cross-validation fold, if it has been given one.
        simulated: Whether a program played either seat.
        warnings: The problems that the reader tolerated.
        played_by: `person`, `script`, `llm:NAME` or `agent:NAME` for each player, if that was recorded.
        played_in: `minecraft`, or `mindcraft-jax` for this project's own world, if that was recorded.
    """

    name: str
    seconds: int
    utterances: tuple[Utterance, ...]
    reports: tuple[Report, ...]
    plan: Plan | None = None
    videos: Mapping[str, Video] = field(default_factory=dict)
    accounts: tuple[int, int] = (1, 2)
    start: int | None = None
    collection: str = ""
    split: str | None = None
    fold: int | None = None
    simulated: bool = False
    warnings: tuple[str, ...] = ()
    played_by: tuple[str, str] | None = None
    played_in: str | None = None

    def __post_init__(self) -> None:
        if self.played_by and set(self.played_by) != {PERSON}:
            object.__setattr__(self, "simulated", True)

    def unlabelled(self) -> "Game":
        """Returns the game without its dialogue moves."""
        return replace(self, utterances=tuple(replace(line, move=None, items=()) for line in self.utterances))

    def until(self, seconds: int) -> "Game":
        """Returns the game as it stood after its first `seconds` seconds."""

        def cut(video: Video) -> Video:
            return Video(min(video.steps, seconds), lambda: video.load()[:seconds])

        return replace(
            self,
            seconds=min(seconds, self.seconds),
            utterances=tuple(line for line in self.utterances if line.second < seconds),
            reports=tuple(report for report in self.reports if report.second < seconds),
            videos={camera: cut(video) for camera, video in self.videos.items()},
        )
