"""The table of people and the table of payments. Only the second has recruiters' ids."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

from mindcraft_jax.lab.play.live_study import LiveStudy
from mindcraft_jax.lab.play.people import Ending, Person
from mindcraft_jax.tasks.formatting import csv_text

_PEOPLE_COLUMNS = (
    *("person", "pair", "player", "status", "consented_at", "minutes", "games_finished", "consent_text"),
)
_PAYMENT_COLUMNS = (
    *("recruiter_id", "status", "minutes", "games_finished", "completion", "reference"),
    *("person", "ending", "ended_at"),
)


def person_row(live: LiveStudy, person: Person) -> dict[str, Any]:
    """Returns all that the experimenter's page and the CSV files say of `person`."""
    ended = person.ended
    status = ended.ending if ended else live.stage(person)
    return {
        "person": person.number,
        "recruiter_id": person.recruiter_id,
        "pair": person.pair,
        "player": person.player or None,
        "status": Ending.WITHDRAWN if person.withdrawn else status,
        "consented_at": iso_time(person.consents[0].at) if person.consents else None,
        "minutes": round((person.saved_seconds + person.unsaved_seconds) / 60, 1),
        "games_finished": sum(match.completed for match in live.games_of(person)),
        "ending": ended and ended.ending,
        "ended_at": ended and iso_time(ended.at),
        "completion": person.completion,
        "reference": ended and ended.reference,
    }


def people_csv(live: LiveStudy) -> str:
    """Returns a table with a row for each person, and the text that they first agreed to."""
    rows = (
        person_row(live, person) | {"consent_text": person.consents[0].text if person.consents else None}
        for person in live.roster.people.values()
    )
    return _csv(_PEOPLE_COLUMNS, rows)


def payments_csv(live: LiveStudy) -> str:
    """Returns a table with a row for each person who has consented. It names no pair or game."""
    rows = (person_row(live, person) for person in live.roster.people.values() if person.consents)
    return _csv(_PAYMENT_COLUMNS, rows)


def iso_time(at: float) -> str:
    """Formats the Unix time `at` in ISO 8601, to the second."""
    return f"{datetime.fromtimestamp(at, UTC):%Y-%m-%dT%H:%M:%SZ}"


def _csv(columns: Sequence[str], rows: Iterable[dict[str, Any]]) -> str:
    return csv_text([columns, *([row[column] for column in columns] for row in rows)])
