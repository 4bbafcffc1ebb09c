"""Reads what recruiting sites add to a link: a participant's id, or the sign of a preview."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from mindcraft_jax.lab.sim.lines import LONGEST_LINE, chat_line

ID_PARAMETERS = ("PROLIFIC_PID", "workerId", "participantId", "id")
_MTURK_PREVIEW = ("assignmentId", "ASSIGNMENT_ID_NOT_AVAILABLE")
_PLACEHOLDER = re.compile(r"[{}<>\[\]%$]|^(x{3,}|null|none|undefined)$", re.IGNORECASE)
"""What is left where no id was filled in, such as `{{%PROLIFIC_PID%}}`, `%SURVEY_CODE%` or `${workerId}`."""


class Visit(NamedTuple):
    """One opening of a volunteer's link, or of the public link."""

    browser: str
    """The random key that the browser keeps."""
    recruiter_id: str | None = None
    is_preview: bool = False
    """Whether the visitor has not accepted the task yet, and so could not be paid."""


def read_visit(browser: str, query: Iterable[tuple[str, str]]) -> Visit:
    """Reads the names and values in a link's `query`, as it was opened in `browser`."""
    fields = [(name, chat_line(value)[:LONGEST_LINE]) for name, value in query]
    ids = (value for wanted in ID_PARAMETERS for name, value in fields if name.lower() == wanted.lower())
    recruiter_id = next((value for value in ids if value and not _PLACEHOLDER.search(value)), None)
    return Visit(browser, recruiter_id, _MTURK_PREVIEW in fields)
