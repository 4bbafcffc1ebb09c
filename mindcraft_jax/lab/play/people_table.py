"""The table of people and the table of payments. Only the second has recruiters' ids."""

import csv
import io
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

from mindcraft_jax.lab.play.live_study import LiveStudy
from mindcraft_jax.lab.play.people import Ending, Person

_PEOPLE_COLUMNS = (
    *("person", "pair", "player", "status", "consented_at", "minutes", "games_finished", "consent_text"),
)
_PAYMENT_COLUMNS = ("recruiter_id", "status", "minutes", "games_finished", "completion")


def person_row(live: LiveStudy, person: Person) -> dict[str, Any]:
    """What both the page and the CSV files say of `person` in the study `live`."""
    return {
        "person": person.number,
        "pair": person.pair,
        "player": person.player or None,
        "status": live.ending(person) or live.stage(person),
        "consented_at": utc_text(person.consents[0].at) if person.consents else None,
        "minutes": round((person.saved_seconds + person.unsaved_seconds) / 60, 1),
        "games_finished": sum(match.completed for match in live.games_of(person)),
        "completion": completion_of(live, person),
    }


def completion_of(live: LiveStudy, person: Person) -> str | None:
    """The code or address on which `person` has ended in the study `live`, if they have."""
    settings, ending = live.study.settings, live.ending(person)
    if not ending or not person.link_works:
        return None
    released = settings.released_completion or settings.completion
    given = {Ending.FINISHED: settings.completion, Ending.NO_PARTNER: released, Ending.PARTNER_LEFT: released}
    # A recruiter may pay on its own code unasked, so someone who walked away is not given it.
    return given.get(ending) or live.study.token(f"code {person.link_id}")[:8].upper()


def people_csv(live: LiveStudy) -> str:
    """A row for each person of the study `live`, with the text that they first agreed to."""
    rows = (
        person_row(live, person) | {"consent_text": person.consents[0].text if person.consents else None}
        for person in live.roster.people.values()
    )
    return _csv(_PEOPLE_COLUMNS, rows)


def payments_csv(live: LiveStudy) -> str:
    """A row for each person of the study `live` who consented and has not withdrawn. It names no pair."""
    rows = [
        person_row(live, person) | {"recruiter_id": live.recruiter_ids.get(person.link_id, "")}
        for person in live.roster.people.values()
        if person.consents and person.ending != Ending.WITHDRAWN
    ]
    return _csv(_PAYMENT_COLUMNS, sorted(rows, key=lambda row: row["recruiter_id"]))


def utc_text(at: float) -> str:
    """The Unix time `at` in ISO 8601, to the second."""
    return f"{datetime.fromtimestamp(at, UTC):%Y-%m-%dT%H:%M:%SZ}"


def _csv(columns: Sequence[str], rows: Iterable[dict[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows([_cell(row[column]) for column in columns] for row in rows)
    return text.getvalue()


def _cell(value: Any) -> Any:
    """A spreadsheet would run a text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(tuple("=+-@")) else value
