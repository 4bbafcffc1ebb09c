"""Finds and checks the stored scores of a folder of any kind. Imports no JAX."""

import logging

from etils import epath

from mindcraft_jax import storage
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.evaluation.stored import (
    CROSSVAL,
    FILE,
    RUNS,
    Evaluation,
    refuse_foreign_scores,
    stored_facts,
)
from mindcraft_jax.game.vocabulary import SPLITS
from mindcraft_jax.training.run_folder import SCORES_FILE, RunFolder

PREFERRED_SPLITS = (CROSSVAL, *reversed(SPLITS))

_log = logging.getLogger(__name__)


def stored_evaluation(
    folder: RunFolder, split: str | None, *, need_source: bool = False
) -> Evaluation | None:
    """Refuses scores that are not whole, or that are not those of the runs in `folder` as they are now."""
    places = (folder.evaluations / name for name in ([split] if split else PREFERRED_SPLITS))
    place = next((place for place in places if storage.exists(place / SCORES_FILE)), None)
    if place is None:
        return None
    evaluation = Evaluation.load(place)
    if need_source and evaluation.source is None:
        return None
    change = None
    if evaluation.split != place.name:
        change = f"they are those of the {evaluation.split} split"
    elif _own_fingerprint(folder) not in (None, evaluation.fingerprint):
        change = "they come from another dataset than the run's"
    elif evaluation.source:
        change = evaluation.source.what_changed(folder)
    if change:
        raise MindCraftError(
            f"The scores in {place} are out of date: {change}. Run the command that made them again."
        )
    if evaluation.source is None and _own_fingerprint(folder):
        _log.warning("%s is from a release that did not record which weights it scored.", place)
    return evaluation


def place_for(folder: RunFolder, split: str, fingerprint: str, checkpoint: str = "best") -> epath.Path:
    """Where scores go, so that those of other weights or data stay. Someone's file there is refused."""
    place = folder.evaluations / (split if checkpoint == "best" else f"{split}-{checkpoint}")
    # Imported weights have no dataset of their own, so the first that they are scored on stands in.
    own = _own_fingerprint(folder) or stored_facts(place).get("fingerprint", fingerprint)
    if own != fingerprint:
        place = place.parent / f"{place.name}-{fingerprint[:8]}"
    refuse_foreign_scores(place)
    return place


def check_replaceable(folder: RunFolder, split: str, kind: str) -> None:
    """Refuses to store a split's scores over someone's file, or over those of another kind of source."""
    if not (facts := stored_facts(place := folder.evaluations / split)):
        return
    trained = folder.runs_in("seed") or folder.runs_in("seed", "fold")
    source = facts.get("source") or {"kind": RUNS if trained else FILE, "name": "another model"}
    if source["kind"] != kind:
        raise MindCraftError(
            f"{place / SCORES_FILE} holds the scores of {source['name']}, which would be replaced. "
            "Use another --workdir."
        )


def _own_fingerprint(folder: RunFolder) -> str | None:
    """That of the dataset that the run here, or the first seed, was trained on."""
    run = folder if folder.holds_a_run() else next(iter(folder.runs_in("seed").values()), None)
    return run.record.dataset.fingerprint if run and run.record.dataset else None


def no_scores(workdir: epath.PathLike, split: str | None, *, sweeps: bool) -> MindCraftError:
    return MindCraftError(
        f"{workdir} holds no {f'{split} ' if split else ''}scores. Name the folder of a run, "
        f"{'a sweep, ' if sweeps else ''}one setting of a sweep, a cross-validation, "
        "or the --workdir of `score`."
    )
