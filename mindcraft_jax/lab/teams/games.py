"""Reads one team's results. They start from its record, so a deal without a game is not overlooked."""

import os
import re
import tempfile
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.formats.options import ReadOptions
from mindcraft_jax.game.formats.origin import describe_team
from mindcraft_jax.game.formats.reading import GameSource, Search, reject_duplicate_names
from mindcraft_jax.game.types import Game
from mindcraft_jax.lab.play.study import STUDY_FOLDER, UNFINISHED
from mindcraft_jax.lab.sim.recording import ABANDONED, COLLECTION, FINISHED, Recording
from mindcraft_jax.lab.sim.truth import read_recording
from mindcraft_jax.lab.teams.record import MISSING, RECORD_FILE, SEED, TeamRecord

_SIMULATED_NAME = re.compile(r"simulated_(?:team(\w{8})_)?((?:authors(\d)to(\d)_)?seed(\d+)_\d{6})")


@dataclass(frozen=True)
class DealResult:
    """What a team made of one deal. A game's files may be absent, and a transcript has no ending."""

    ending: str | None
    game: Game | None = None
    recording: Recording | None = None

    def count(self, key: str) -> int:
        """Returns one of the players' figures, such as `requests`, for both seats together."""
        return sum(counts.get(key, 0) for counts in self.recording.counts) if self.recording else 0


@dataclass(frozen=True)
class TeamResults:
    """One team, with every deal that it was asked to play.

    Attributes:
        name: The last parts of its path.
        players: Who played, in words.
        conditions: What is known of how it played, by title.
        deals: By a key that is the same for all teams that `simulate` gave that deal.
        has_record: Whether a record says which deals were asked for. If not, `deals` has those found.
    """

    name: str
    players: str
    conditions: dict[str, Any]
    deals: dict[Hashable, DealResult]
    has_record: bool

    @property
    def missing(self) -> int:
        """The number of deals that are known to be missing."""
        return sum(deal.ending == MISSING for deal in self.deals.values())

    @property
    def played(self) -> str:
        """How many of its deals were played, such as `1 of 8`."""
        return f"{len(self.deals) - self.missing} of {len(self.deals) if self.has_record else '?'}"

    @property
    def label(self) -> str:
        """The name, which says so if deals are missing or may be."""
        return self.name if self.has_record and not self.missing else f"{self.name} ({self.played} deals)"

    @property
    def has_every_time(self) -> bool:
        """Whether the time of each deal that it won is known. That takes the game's truth file."""
        return all(deal.recording for deal in self.deals.values() if deal.ending == FINISHED)

    @property
    def games(self) -> list[Game]:
        """The games whose files were found."""
        return [deal.game for deal in self.deals.values() if deal.game]


def read_team(path: str | os.PathLike[str], name: str, options: ReadOptions) -> TeamResults:
    """Reads the team at `path`, and calls it `name`. Games of more than one team are an error."""
    options = replace(options, video=False)
    with _searching(options) as search:
        search.add(Path(path))
        folders = _team_folders(Path(path), search.sources)
        for unfinished in filter(Path.is_dir, (one / STUDY_FOLDER / UNFINISHED for one in folders)):
            search.add(unfinished)  # A study keeps these out of its dataset, but here they count.
        records = {str(folder): record for folder in folders if (record := TeamRecord.load(folder))}
        _refuse_several_teams(path, records)
        found = {one.name: _read_deal(one, options) for one in reject_duplicate_names(search.sources)}
    endings = {game: ending for record in records.values() for game, ending in record.endings.items()}
    # A study writes what there was of a game in which its machine went down, but that is no result.
    found = {
        game: deal for game, deal in found.items() if (deal.ending, endings.get(game)) != (ABANDONED, MISSING)
    }
    if not (found or endings):
        raise MindCraftError(f"{path}: no games found. Give the folder that `simulate` or `play` wrote.")
    unrecorded = {game: _infer_record(deal) for game, deal in found.items() if game not in endings}
    _refuse_several_teams(path, records | unrecorded)
    deals = {
        # A truth file is written before the record hears of it.
        _deal_key(game): replace(deal, ending=deal.ending or endings.get(game))
        for game, deal in (dict.fromkeys(endings, DealResult(None)) | found).items()
    }
    every = [*records.values(), *unrecorded.values()]
    return TeamResults(name, _players(every[0], found.values()), _conditions(every), deals, not unrecorded)


def missing_deals_warnings(path: str | os.PathLike[str]) -> Iterator[str]:
    """Yields a warning for each team at `path` whose games leave some of its deals out."""
    for folder in _team_folders(Path(path), []):
        with suppress(MindCraftError):  # A corpus needs no record, so another file of that name is no fault.
            names = record.endings if (record := TeamRecord.load(folder)) else {}
            if (found := sum((folder / COLLECTION / name).is_dir() for name in names)) < len(names):
                yield f"{folder.name} has the games of only {found} of {len(names)} deals here."


@contextmanager
def _searching(options: ReadOptions) -> Iterator[Search]:
    """Yields an empty search for games. `find_games` would refuse a team whose deals are all missing."""
    with tempfile.TemporaryDirectory(prefix="mindcraft-") as scratch:
        search = Search(options, Path(scratch))
        try:
            yield search
        except OSError as error:
            raise MindCraftError(f"{error.filename}: cannot be read ({error.strerror}).") from None
        except MindCraftError as error:
            raise MindCraftError(search.with_zip_paths(str(error))) from None


def _team_folders(path: Path, sources: Sequence[GameSource]) -> list[Path]:
    """Lists the folders that may hold a record: `path`, any inside it that do, and those above its games."""
    collections = [path.absolute(), *(source.files[0].parent.parent for source in sources)]
    above = [folder.parent for folder in collections if folder.name == COLLECTION]
    inside = [path, *(file.parent for file in path.rglob(RECORD_FILE))] if path.is_dir() else []
    return sorted({folder.resolve() for folder in (*above, *inside)})


def _read_deal(source: GameSource, options: ReadOptions) -> DealResult:
    game = source.read(options)
    from_logs = game.start is not None
    recording = read_recording(game, source.files[0].parent) if from_logs else None
    return DealResult(recording.outcome if recording else None, game, recording)


def _infer_record(deal: DealResult) -> TeamRecord:
    """Collects what a game that no record lists still shows of its conditions."""
    assert deal.game
    played_by = deal.game.played_by
    conditions: dict[str, Any] = {f"Player {seat}": one for seat, one in enumerate(played_by or (), 1)}
    if named := _SIMULATED_NAME.fullmatch(deal.game.name):
        settings, _, low, high, seed = named.groups()
        conditions |= {
            "Plans": "authors" if low else "tree",
            "Complexity": [int(low), int(high)] if low else None,
            SEED: int(seed),
            "Digest of the other settings": settings,
        }
    return TeamRecord(played_by or ("", ""), conditions, {})


def _identity(record: TeamRecord) -> dict[str, Any]:
    """Returns what makes a team one team. Its games may come from several seeds."""
    code = {title: values for title, values in record.observed.items() if title.endswith(" code")}
    return {title: value for title, value in record.conditions.items() if title != SEED} | code


def _refuse_several_teams(path: str | os.PathLike[str], parts: dict[str, TeamRecord]) -> None:
    first = next(iter(parts), "")
    for other in (part for part in parts if _identity(parts[part]) != _identity(parts[first])):
        raise MindCraftError(
            f"{path} holds more than one team: {first} and {other} were not played by the same players under "
            "the same conditions. Give each team's own folder."
        )


def _deal_key(game: str) -> Hashable:
    named = _SIMULATED_NAME.fullmatch(game)
    return named[2] if named else object()


def _players(record: TeamRecord, deals: Iterable[DealResult]) -> str:
    if all(record.played_by):
        return describe_team(record.played_by)
    return "two scripts" if all(deal.game and deal.game.simulated for deal in deals) else "unrecorded players"


def _conditions(records: Sequence[TeamRecord]) -> dict[str, Any]:
    merged = replace(records[0], observed={})
    for record in records:
        for title, values in record.observed.items():
            merged.observe(title, values)
    seeds = sorted({record.conditions[SEED] for record in records if SEED in record.conditions})
    return merged.conditions | ({SEED: seeds} if seeds else {}) | merged.observed
