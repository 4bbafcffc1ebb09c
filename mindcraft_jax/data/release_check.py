"""Compares games that have the release's names with what is known of the release."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from importlib import metadata
from typing import Any

from etils import epath

from mindcraft_jax import storage
from mindcraft_jax.data.release import released_games
from mindcraft_jax.data.release_figures import Figure, paper_figures
from mindcraft_jax.game.types import PLAYERS, Game
from mindcraft_jax.own_files import refuse_foreign
from mindcraft_jax.tasks.formatting import align

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Misread:
    """A game whose chat is not the release's. It holds only numbers, so that it can be shared."""

    game: str
    expected_chat: tuple[int, int]
    chat: tuple[int, int] | None = None
    """None if the game could not be read."""
    warnings: int = 0

    def __str__(self) -> str:
        if self.chat is None:
            return f"{self.game}: cannot be read"
        ours, theirs = ("{} and {}".format(*counts) for counts in (self.chat, self.expected_chat))
        return f"{self.game}: accounts 1 and 2 chat in {ours} seconds, and in the release in {theirs}"


@dataclass(frozen=True)
class ReleaseCheck:
    """How some games compare with the release. It prints as a few tables, and then its verdict."""

    release: str
    matching: int
    misread: Sequence[Misread]
    absent: Sequence[str]
    other_games: int
    """How many games are not of this release."""
    figures: Sequence[Figure]

    @property
    def far_figures(self) -> list[Figure]:
        return [figure for figure in self.figures if figure.too_far]

    @property
    def passed(self) -> bool:
        """Whether the games that are here are the release's. Absent games do not count against that."""
        return bool(self.matching) and not (self.misread or self.far_figures)

    @property
    def whole(self) -> bool:
        return self.passed and not self.absent

    @property
    def verdict(self) -> str:
        release, total = f"the {self.release} release", len(released_games(self.release))
        if self.whole:
            return f"These games match {release}: all {total} are here."
        if self.passed:
            return (
                f"These games match a part of {release}: {self.matching} of its {total} are here, and "
                f"{len(self.absent)} are absent."
            )
        if not (self.matching or self.misread):
            return f"These are not the games of {release}: none has its names."
        causes = []
        if self.misread:
            found = self.matching + len(self.misread)
            causes.append(f"{len(self.misread)} of {found} are misread, such as {self.misread[0].game}")
        if far := self.far_figures:
            causes.append(f"{len(far)} of the paper's figures are far off, such as {far[0]}")
        return f"These games fail the check against {release}: {'; '.join(causes)}."

    def details(self) -> Iterator[str]:
        if self.misread:
            yield "\n  ".join([f"Misread ({len(self.misread)}):", *map(str, self.misread)])
        if self.absent and (self.matching or self.misread):
            yield "\n  ".join([f"Absent ({len(self.absent)}):", *self.absent])
        if self.other_games:
            yield f"Games that are not of this release, and were passed over: {self.other_games}."
        if self.figures:
            heading = ["The games of 2021", "Read", "The paper", "Accepted", ""]
            yield align([heading, *(figure.cells() for figure in self.figures)])
            yield (
                "The paper's figures are rounded and not quite consistent, so only a wide gap counts. "
                "One with no accepted range is only shown, as all are when many games are absent."
            )

    def __str__(self) -> str:
        return "\n\n".join([*self.details(), self.verdict])

    def to_json(self) -> dict[str, Any]:
        """Returns a report to share. It has no chat, no path, and no message, which might quote a line."""
        facts = {"release": self.release, "passed": self.passed, "version": metadata.version("mindcraft-jax")}
        figures = [asdict(figure) | {"too_far": figure.too_far} for figure in self.figures]
        return {"format_version": FORMAT_VERSION, **facts, **asdict(self), "figures": figures}

    def save(self, file: epath.PathLike) -> None:
        path = storage.absolute(file)
        refuse_foreign(path, ("format_version", "release", "passed"))
        storage.write_json(path, self.to_json())


def check_release(
    games: Iterable[Game], release: str, *, unreadable: Collection[str] = (), with_video: bool = True
) -> ReleaseCheck:
    """Compares each game's chat with the release's counts, and the games together with the paper's figures.

    Args:
        games: The games that were read. No frame is loaded.
        release: `2021` or `2023`.
        unreadable: The names of the games that were found, but could not be read.
        with_video: Whether the games were read with their videos. If not, none counts as missing.
    """
    released = released_games(release)
    found = {game.name: game for game in games}
    misread = [
        Misread(name, known.chat, _chat_counts(found[name]), len(found[name].warnings))
        if name in found
        else Misread(name, known.chat)
        for name, known in released.items()
        if (_chat_counts(found[name]) != known.chat if name in found else name in unreadable)
    ]
    names = {*found, *unreadable}
    of_2021 = [game for name, game in found.items() if name in released_games("2021")]
    return ReleaseCheck(
        release,
        len(names & released.keys()) - len(misread),
        misread,
        sorted(released.keys() - names),
        len(names - released.keys()),
        paper_figures(of_2021, with_video=with_video),
    )


def are_the_papers(games: Iterable[Game]) -> bool:
    """Says whether these are the games of 2021, all and no others, as far as their logs show."""
    check = check_release(games, "2021", with_video=False)
    return check.whole and not check.other_games


def _chat_counts(game: Game) -> tuple[int, int]:
    spoken = {(game.accounts[line.player - 1], line.second) for line in game.utterances}
    first, second = (sum(speaker == account for speaker, _ in spoken) for account in PLAYERS)
    return first, second
