"""The report on a run, a sweep, a cross-validation or outside predictions."""

import logging
import os
from collections.abc import Iterator, Sequence

from etils import epath

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.reports.corpus.overview import reader_warnings
from mindcraft_jax.reports.corpus.tenths import Outcome, tenth_of, tenth_parts
from mindcraft_jax.reports.model import caveats, score_tables
from mindcraft_jax.reports.model.confusions import confusion_parts
from mindcraft_jax.reports.model.differences import compare_models, difference_tables, verdicts
from mindcraft_jax.reports.model.findings import Entry, Findings, gather, is_right
from mindcraft_jax.reports.model.guesses import TRACED_GAMES, VIEWER, viewer_parts
from mindcraft_jax.reports.model.learning_curves import learning_curves
from mindcraft_jax.reports.model.reliability import calibration_parts
from mindcraft_jax.reports.model.score_bars import figure_5
from mindcraft_jax.reports.model.side_by_side import side_by_side
from mindcraft_jax.reports.model.stages import stage_parts
from mindcraft_jax.reports.model.training_size import training_size_parts
from mindcraft_jax.reports.pages.document import Document, LeftOut, Part, listed
from mindcraft_jax.reports.pages.output import write_document
from mindcraft_jax.tasks.registry import find_task
from mindcraft_jax.tasks.scores import select

_FIGURE_6 = "Figure 6. Right predictions by tenth of the game"

_log = logging.getLogger(__name__)


def report(
    workdir: epath.PathLike,
    out: epath.PathLike,
    *,
    against: epath.PathLike | Sequence[epath.PathLike] | None = None,
    split: str | None = None,
    data_dir: epath.PathLike | None = None,
    traced_games: int = TRACED_GAMES,
) -> epath.Path:
    """Describes the results of one model or several in `report.html`, `figures/` and `tables/`.

    Args:
        workdir: The folder of a run, a sweep, a cross-validation or outside scores.
        out: The folder to write into.
        against: Another such folder, or a list of them, to be shown side by side.
        split: A split, or `crossval`. The default is `crossval` if stored, else `test`, else `validation`.
        data_dir: The dataset, if it has moved. Without one, the parts that need the games are left out.
        traced_games: In how many games the model's beliefs are followed second by second.

    Returns:
        The page's path.
    """
    if traced_games < 0:
        raise MindCraftError(f"The number of traced games must be 0 or more, not {traced_games}.")
    findings = gather(workdir, split, data_dir)
    if others := [against] if isinstance(against, str | os.PathLike) else against:
        findings = side_by_side([findings, *(gather(other, findings.split, data_dir) for other in others)])
    document = report_document(findings, traced_games)
    for part in document.parts:
        if isinstance(part, LeftOut):
            _log.warning("%s", part)
    return write_document(document, out)


def report_document(findings: Findings, traced_games: int = TRACED_GAMES) -> Document:
    """Describes the page for any number of models."""
    pairs = compare_models(findings)
    sections: dict[str, list[Part]]
    if findings.models:
        sections = {
            "Differences": [*difference_tables(findings, pairs)],
            "Scores": [
                *score_tables.table_2(findings),
                figure_5(findings),
                *score_tables.wording_tables(findings),
                *score_tables.other_score_tables(findings),
            ],
            VIEWER: [
                *viewer_parts(findings, traced_games),
                score_tables.game_table(findings),
                *reader_warnings("warnings", findings.scored_games),
            ],
            "Over the game": [*_figure_6(findings), *stage_parts(findings)],
            "Calibration": list(calibration_parts(findings)),
            "Training": [*training_size_parts(findings), learning_curves(findings)],
            "Confusions": list(confusion_parts(findings)),
        }
    else:
        reason = "None are stored here. Let the runs finish, or name a run's dataset with --data-dir."
        sections = {
            "Scores": [LeftOut("Scores, their figures and the game viewer", reason)],
            "Training": [learning_curves(findings)],
        }
    return Document(
        "report",
        listed(list(findings.sides)) if findings.sides else findings.folder.name,
        list(caveats.facts(findings)),
        findings.simulated,
        {title: parts for title, parts in sections.items() if parts},
        list(score_tables.headlines(findings)),
        list(caveats.notes(findings)),
        list(caveats.warnings(findings)),
        list(verdicts(findings, pairs)),
    )


def _figure_6(findings: Findings) -> list[Part]:
    timed = {
        task: some for task, some in findings.close_up.items() if find_task(task).at in ("popup", "utterance")
    }
    if not timed:
        return []
    if findings.why_no_games:
        return [LeftOut(_FIGURE_6, findings.why_no_games)]
    outcomes = {
        (task, entry.label): list(_outcomes(findings, entry, task))
        for task, some in timed.items()
        for entry in some
    }
    meaning = f"A match is a right prediction, {findings.where}. Counts are means over seeds."
    return tenth_parts("figure6", _FIGURE_6, meaning, outcomes, findings.legend(name for _, name in outcomes))


def _outcomes(findings: Findings, entry: Entry, task: str) -> Iterator[Outcome]:
    for seeds in zip(*(select(predictions, task) for predictions in entry.predictions), strict=True):
        game, matched = findings.games[seeds[0].game], sum(map(is_right, seeds))
        yield Outcome(game.name, tenth_of(seeds[0].step, game), matched / len(seeds))
