"""A study's folder: its journals, and the lock that keeps a second server out."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

from mindcraft_jax import storage
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.lab.play.events import Event
from mindcraft_jax.lab.play.journal import FORMAT_VERSION, Journal, fsync_path
from mindcraft_jax.lab.play.people import RecruiterId, RosterEvent
from mindcraft_jax.lab.play.settings import Settings, check_completion
from mindcraft_jax.lab.play.upgrade import upgrade_journals
from mindcraft_jax.lab.sim.agents.model_server import ModelOptions
from mindcraft_jax.lab.sim.agents.specs import class_of, model_of
from mindcraft_jax.lab.sim.plans import USUAL_COMPLEXITY
from mindcraft_jax.lab.teams.record import RECORD_FILE, TeamRecord

STUDY_FOLDER = ".mindcraft-play"
"""Hidden, so that the readers of games pass over it."""
UNFINISHED = "unfinished"
"""In the study's folder, the games that are kept out of the dataset."""
_FIXED = ("partner", "plans", "complexity", "seed")


@dataclass(frozen=True)
class Study:
    """Where a study is kept, and how it is run."""

    out: Path
    settings: Settings

    @property
    def folder(self) -> Path:
        """Holds all that is not to be shared."""
        return self.out / STUDY_FOLDER

    @property
    def replies_folder(self) -> Path:
        """Holds a folder for each game in progress, with a language model's replies."""
        return self.folder / "replies"

    def pair_files(self) -> dict[int, Path]:
        """Returns the paths of the pairs' journals that exist, by number."""
        return {int(path.stem[-3:]): path for path in sorted(self.folder.glob("pair[0-9][0-9][0-9].jsonl"))}

    def pair_journal(self, pair: int) -> Journal[Event]:
        """Returns the journal of the games of the pair with the number `pair`."""
        return Journal(self.folder / f"pair{pair:03d}.jsonl", get_args(Event))

    def roster_journal(self) -> Journal[RosterEvent]:
        """Returns the journal of the people: their links, their consent and their endings."""
        return Journal(self.folder / "people.jsonl", get_args(RosterEvent))

    def recruiter_journal(self) -> Journal[RecruiterId]:
        """Returns the journal of the ids for payment. No other file holds them."""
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
    stored, _ = _settings(journal, asked)  # A mistake leaves nothing behind.
    if (record := TeamRecord.load(out)) and not (stored and stored.played_by == record.played_by):
        raise MindCraftError(f"{out / RECORD_FILE} is the record of another team. Give another folder.")
    if lock_file.is_symlink() or (lock_file.exists() and lock_file.stat().st_size):
        raise MindCraftError(f"{lock_file}: `mindcraft play` did not write this file. Give another folder.")
    journal.path.parent.mkdir(parents=True, exist_ok=True)
    refusal = f"Another `mindcraft play` is serving {out}. Stop it first."
    with storage.locked(storage.absolute(lock_file.parent), lock_file.stem, refusal):
        stored, settings = _settings(journal, asked)
        if stored and journal.version < FORMAT_VERSION:
            study = Study(out, stored)
            pairs = {number: study.pair_journal(number) for number in study.pair_files()}
            upgrade_journals(journal, study.roster_journal(), pairs)
            stored, settings = _settings(journal, asked)
        if settings != stored:
            journal.append(settings)
            fsync_path(out)
        yield Study(out, settings)


def _settings(journal: Journal[Settings], asked: Mapping[str, Any]) -> tuple[Settings | None, Settings]:
    """Returns the stored settings, if there are any, and the settings with the changes that were `asked`."""
    for name in ("completion", "released_completion"):
        if asked.get(name) is not None:
            check_completion(asked[name])
    history: list[Settings] = []
    journal.replay(history.append)
    if not history:
        if other := next(
            (path for path in journal.path.parent.glob("*.jsonl") if path != journal.path), None
        ):
            raise MindCraftError(
                f"{journal.path} is missing or empty, but {other.name} lies beside it. Restore it."
            )
        new = replace(Settings.default(), **asked)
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
