"""Reads the stored scores of a folder of any kind. It needs no model, and writes nothing.

A stored score is a record of what some weights and some code gave. It stays true when the code is edited.
"""

import itertools
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress

from etils import epath

from mindcraft_jax import storage
from mindcraft_jax.data.dataset import Dataset
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.vocabulary import SPLITS
from mindcraft_jax.runs.folder import SCORES_FILE, SWEEP_FILE, RunFolder
from mindcraft_jax.runs.migration import first_release_warnings
from mindcraft_jax.runs.scores import CROSSVAL, FILE, RUNS, Evaluation, refuse_foreign_scores, stored_facts

PREFERRED_SPLITS = (CROSSVAL, *reversed(SPLITS))


def stored_evaluation(
    folder: RunFolder,
    split: str | None,
    dataset: Dataset | epath.PathLike | None = None,
    checkpoint: str = "best",
) -> Evaluation | None:
    """Reads stored scores with their warnings, and refuses those of weights that have been replaced.

    Args:
        folder: The folder of a run, a cross-validation, a sweep or one of its settings, or outside scores.
        split: A split, or `crossval`. The default is the first of PREFERRED_SPLITS that is stored.
        dataset: The dataset on which they must have been scored. The default is the run's own.
        checkpoint: `best` or `last`.
    """
    if dataset is not None and not isinstance(dataset, Dataset):
        dataset = Dataset(dataset)
    own, wanted = _own_fingerprint(folder), dataset.fingerprint if dataset else None
    places = (
        scores_folder(folder, name, wanted, checkpoint) for name in ([split] if split else PREFERRED_SPLITS)
    )
    place = next((place for place in places if storage.exists(place / SCORES_FILE)), None)
    if place is None:
        if wanted and not folder.holds_a_run() and stored_evaluation(folder, split, None, checkpoint):
            raise MindCraftError(
                f"The dataset that was named is not the one that the scores in {folder.path} come from. "
                "Name that one with --data-dir, or leave that option out."
            )
        return None
    evaluation, change = Evaluation.load(place), None
    if evaluation.split != place.name.partition("-")[0]:
        change = f"they are those of the {evaluation.split} split"
    elif (wanted or own) not in (None, evaluation.fingerprint):
        change = "they come from another dataset than the run's"
    elif evaluation.source:
        change = evaluation.source.what_changed(folder)
    if change:
        raise MindCraftError(
            f"The scores in {place} are out of date: {change}. Run the command that made them again."
        )
    dataset = dataset or scored_dataset(evaluation)
    warnings = [text for text in dataset.warnings if text not in evaluation.warnings] if dataset else []
    if evaluation.source is None and (runs := _scored_runs(folder, evaluation)):
        warnings += first_release_warnings(evaluation.split, runs[0].record.chooses_checkpoint)
    return evaluation.with_warnings(warnings)


def with_changes_noted(evaluation: Evaluation) -> Evaluation:
    """Adds a warning if today's code or dataset is not the one that was scored. These are never stored."""
    notes, code = [], evaluation.code
    if evaluation.source and evaluation.source.kind == RUNS and not code.version:
        notes.append("These scores were computed by an earlier release, and not by today's code.")
    elif edited := code.edited_since():
        notes.append(f"These scores were computed by code {code}. Today's differs, in {', '.join(edited)}.")
    if (there := find_dataset(evaluation.data_dir)) and there.fingerprint != evaluation.fingerprint:
        notes.append(
            f"The dataset in {evaluation.data_dir} has been rebuilt with other games. These scores are on "
            "the earlier ones. To score a run on the new games, name them with --data-dir."
        )
    return evaluation.with_warnings(notes)


def code_differences(models: Mapping[str, Evaluation]) -> list[str]:
    """Returns a note if some of these named models were scored by different versions of the same code."""
    codes = {name: one.code for name, one in models.items() if one.source and one.source.kind == RUNS}
    pairs = itertools.combinations(codes.values(), 2)
    if not (modules := sorted({module for one, other in pairs for module in one.differs_from(other)})):
        return []
    versions = "; ".join(f"{name} has {code}" for name, code in codes.items())
    return [f"The models' code differs, in {', '.join(modules)}: {versions}."]


def find_dataset(data_dir: epath.PathLike) -> Dataset | None:
    with suppress(MindCraftError):
        return Dataset(data_dir)
    return None


def scored_dataset(evaluation: Evaluation, data_dir: epath.PathLike | None = None) -> Dataset | None:
    """Returns the dataset that was scored, if it is still in its place or is in `data_dir`."""
    dataset = find_dataset(data_dir or evaluation.data_dir)
    return dataset if dataset and dataset.fingerprint == evaluation.fingerprint else None


def _scored_runs(folder: RunFolder, evaluation: Evaluation) -> list[RunFolder]:
    every = [".", *folder.runs_in("seed"), *folder.runs_in("seed", "fold")]
    names = evaluation.source.weights if evaluation.source else every
    return list(filter(RunFolder.holds_a_run, (RunFolder(folder.path / name) for name in names)))


def back_up_scores(place: epath.Path) -> epath.Path:
    """Copies the scores in `place` to the first free `PLACE.earlierN`, and returns that."""
    names = (place.parent / f"{place.name}.earlier{number}" for number in itertools.count(1))
    aside = next(name for name in names if not storage.exists(name))
    Evaluation.load(place).save(aside)
    return aside


def back_up_scores_of(runs: Sequence[RunFolder]) -> None:
    """Backs up the scores of these runs, and those of the seeds or folds that they are pooled in."""
    paths = {run.path for run in runs}
    seeds = {one for path in paths for one in (path, path.parent) if one.name.startswith("seed")}
    settings = {seed.parent for seed in seeds}
    sweeps = {one.parent for one in settings if storage.exists(one.parent / SWEEP_FILE)}
    for home in paths | settings | sweeps:
        for place in storage.children(RunFolder(home).evaluations):
            with suppress(MindCraftError, OSError):  # it holds no whole scores of ours
                scored = (stored_facts(place).get("source") or {}).get("weights", ())
                if ".earlier" not in place.name and any(home / name in paths for name in scored):
                    back_up_scores(place)


def holds_other_seeds(folder: RunFolder, split: str, seeds: Iterable[int], dataset: Dataset) -> bool:
    """Says whether stored scores that still hold would lose a seed if those of `seeds` replaced them."""
    with suppress(MindCraftError):
        if earlier := stored_evaluation(folder, split, dataset):
            return not {run.record.config.seed for run in _scored_runs(folder, earlier)} <= set(seeds)
    return False


def scores_folder(
    folder: RunFolder, split: str, fingerprint: str | None, checkpoint: str = "best"
) -> epath.Path:
    """Returns where scores go, apart from those of other weights or data. Refuses someone's file there."""
    place = folder.evaluations / (split if checkpoint == "best" else f"{split}-{checkpoint}")
    # Imported weights have no dataset of their own, so the first that they are scored on stands in.
    own = _own_fingerprint(folder) or stored_facts(place).get("fingerprint", fingerprint)
    if fingerprint and own != fingerprint:
        place = place.parent / f"{place.name}-{fingerprint[:8]}"
    refuse_foreign_scores(place)
    return place


def check_replaceable(
    folder: RunFolder, split: str, kind: str, model: str | None = None, tasks: Collection[str] | None = None
) -> None:
    """Refuses to store a split's scores over someone's file, another model's, or those of other tasks."""
    if not (facts := stored_facts(place := folder.evaluations / split)):
        return
    trained = folder.runs_in("seed") or folder.runs_in("seed", "fold")
    source = facts.get("source") or {"kind": RUNS if trained else FILE, "name": "another model"}
    if source["kind"] != kind or model not in (None, source["name"]):
        raise MindCraftError(
            f"{place / SCORES_FILE} holds the scores of {source['name']}, which would be replaced. "
            "Use another --workdir."
        )
    if lost := [task for task in facts["scores"] if tasks is not None and task not in tasks]:
        raise MindCraftError(
            f"{place / SCORES_FILE} also holds scores for {', '.join(lost)}, which would be lost. "
            "Include those tasks, or use another --workdir."
        )


def _own_fingerprint(folder: RunFolder) -> str | None:
    """Returns the fingerprint of the dataset that the run here, or the first seed, was trained on."""
    run = folder if folder.holds_a_run() else next(iter(folder.runs_in("seed").values()), None)
    return run.record.dataset.fingerprint if run and run.record.dataset else None


def no_scores(workdir: epath.PathLike, split: str | None, *, sweeps: bool) -> MindCraftError:
    return MindCraftError(
        f"{workdir} holds no {f'{split} ' if split else ''}scores. Name the folder of a run, "
        f"{'a sweep, ' if sweeps else ''}one setting of a sweep, a cross-validation, "
        "or the --workdir of `score`."
    )
