"""Keeps the games' folders and the team's record in step with the journals while a study is served."""

import asyncio
import logging
import time
from collections.abc import Callable

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.lab.play import export
from mindcraft_jax.lab.play.events import Exported
from mindcraft_jax.lab.play.live_pair import LivePair
from mindcraft_jax.lab.play.match import LONGEST_GAME_SECONDS, Match
from mindcraft_jax.lab.play.people import Roster
from mindcraft_jax.lab.play.study import Study
from mindcraft_jax.lab.teams.record import MISSING, TeamRecord, describe_conditions

_log = logging.getLogger(__name__)


class GameFiles:
    """Writes the games that are over, and erases those of people who have withdrawn.

    Args:
        study: The study, which holds the folders.
        roster: Its people.
        pairs: Its pairs, by number. More may be added later.
        changed: Called when the experimenter's screen may be out of date.
    """

    def __init__(
        self, study: Study, roster: Roster, pairs: dict[int, LivePair], changed: Callable[[], None]
    ) -> None:
        self.error: str | None = None
        """Why a game's folder could not be written or erased, if it could not."""
        self._study, self._roster, self._pairs, self._changed = study, roster, pairs, changed
        self._swept: set[str] = set()
        self._recorded_outcomes: dict[str, str] | None = None

    def remove_partial_exports(self) -> None:
        """Removes the half-written games that a kill left under an earlier release."""
        export.remove_partial_exports(self._matches(), self._study)

    async def update(self) -> None:
        """Erases and writes games. Call it from one task, so that no game is written after it is erased."""
        errors = []
        for pair in list(self._pairs.values()):
            try:
                await self._erase_withdrawn_games(pair)
                await self._export_games(pair)
            except (OSError, MindCraftError) as error:
                errors.append(str(error))
        try:
            await asyncio.to_thread(export.remove_replies, self._matches(), self._study)
            await self._update_team_record()
        except (OSError, MindCraftError) as error:
            errors.append(str(error))
        if errors and not self.error:
            _log.warning("Could not write or erase a game's files, and will keep trying: %s", errors[0])
        if (first := errors[0] if errors else None) != self.error:
            self.error = first
            self._changed()

    def _matches(self) -> list[Match]:
        return [match for pair in self._pairs.values() for match in pair.pair.matches]

    async def _update_team_record(self) -> None:
        """Saves how each game ended, so that `analyze` also counts those that are not shared."""
        outcomes = {
            match.name: MISSING if match.machine_was_down else match.outcome
            for match in self._matches()
            if match.outcome and not match.erased
        }
        if outcomes == self._recorded_outcomes:
            return
        settings = self._study.settings
        # The record may be shared, so it has no seed, from which the plans to come could be worked out.
        conditions = describe_conditions(
            settings.played_by,
            [None, settings.model],
            plans=settings.plans,
            complexity=settings.complexity,
            configurations="each of the four in turn",
            time_limit=LONGEST_GAME_SECONDS,
        )
        await asyncio.to_thread(TeamRecord(settings.played_by, conditions, outcomes).save, self._study.out)
        self._recorded_outcomes = outcomes

    async def _erase_withdrawn_games(self, pair: LivePair) -> None:
        """Erases the files of each withdrawn game once after every start, and its events if they remain."""
        withdrawn = [
            match
            for match in pair.pair.matches
            if match.name not in self._swept
            and any(self._roster.people[number].withdrawn for number in match.people)
        ]
        for match in withdrawn:
            await asyncio.to_thread(export.erase, match, self._study)
        if in_journal := [match for match in withdrawn if not match.erased]:
            await pair.erase_from_journal(in_journal)
            self._changed()
        self._swept.update(match.name for match in withdrawn)

    async def _export_games(self, pair: LivePair) -> None:
        for match in list(filter(export.needs_export, pair.pair.matches)):
            if pair.recorder.error:
                break
            folder = await asyncio.to_thread(export.export, match, self._study)
            async with pair.recorder.lock:
                exported = Exported(match.name, round(time.time(), 3), export.EXPORT_VERSION)
                if await pair.recorder.record(exported):
                    _log.info("Wrote %s", folder)
