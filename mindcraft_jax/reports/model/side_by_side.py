"""Joins the findings of several folders into one list of models, each named for its folder."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.experiments.comparison import folder_names, pairs_by_task
from mindcraft_jax.game.formats.fields import printable
from mindcraft_jax.reports.model.findings import Entry, Findings
from mindcraft_jax.runs.lookup import no_scores


def side_by_side(sides: Sequence[Findings]) -> Findings:
    """Joins the sides. A sweep gives each task's best setting or, with folds, its nested choice."""
    folders = [side.folder for side in sides]
    for side in sides:
        if not side.featured:
            raise no_scores(side.folder, side.split, sweeps=True)
        if folders.count(side.folder) > 1:
            raise MindCraftError(f"{side.folder} is named twice. Give each model once.")
    pairs_by_task([side.featured for side in sides], folders)  # refuses a side that shares no task
    named = dict(zip(map(printable, folder_names(folders)), sides, strict=True))
    return replace(
        next((side for side in sides if not side.why_no_games), sides[0]),
        kind="Several models",
        entries=[entry for name, side in named.items() for entry in _entries(name, side)],
        simulated=any(side.simulated for side in sides),
        notes=list(dict.fromkeys(note for side in sides for note in side.notes)),
        nested=(),
        chosen=None,
        sides={name: _described(side) for name, side in named.items()},
    )


def _described(side: Findings) -> str:
    return f"{side.kind} ({side.entries[0].label})" if len(side.entries) == 1 else side.kind


def _entries(name: str, side: Findings) -> Iterator[Entry]:
    """Yields the side's entries, each with only the tasks for which it was chosen."""
    chosen = side.for_comparison()
    for entry in {id(entry): entry for entry in chosen.values()}.values():
        assert entry.evaluation is not None
        scores = {task: entry.scores[task] for task in chosen if chosen[task] is entry}
        label = f"{name} ({entry.label})" if len(side.entries) > 1 else name
        yield Entry(label, entry.config, entry.runs, replace(entry.evaluation, scores=scores))
