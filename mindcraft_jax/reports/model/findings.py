"""Gathers what a run, a sweep, a cross-validation or a folder of outside scores has to report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from etils import epath

from mindcraft_jax import storage
from mindcraft_jax.config.config import Config
from mindcraft_jax.data.dataset import Dataset
from mindcraft_jax.errors import MindCraftError, suggest
from mindcraft_jax.evaluation.evaluate import current_evaluation
from mindcraft_jax.experiments.seed_table import SCORED_SPLITS, SWEEP_FILE, SweepResults
from mindcraft_jax.game.formats.display import printable
from mindcraft_jax.game.formats.origin import NOT_MINECRAFT_NOTE
from mindcraft_jax.game.types import Game
from mindcraft_jax.runs.folder import RunFolder
from mindcraft_jax.runs.lookup import PREFERRED_SPLITS, no_scores, scored_dataset
from mindcraft_jax.runs.scores import CROSSVAL, Evaluation, Source
from mindcraft_jax.tasks.choice import ChoiceTask
from mindcraft_jax.tasks.predictions import Prediction
from mindcraft_jax.tasks.registry import find_task
from mindcraft_jax.tasks.scores import Scores, headline
from mindcraft_jax.tasks.tables import HINDSIGHT_NOTE, SIMULATED_NOTE

_CHOSEN_ON_THE_SCORED_GAMES = "The scores are optimistic: this setting won its sweep on these same games."
_SAID_ELSEWHERE = (SIMULATED_NOTE, NOT_MINECRAFT_NOTE, HINDSIGHT_NOTE)


@dataclass(frozen=True)
class Entry:
    """One model, with its seeds and folds."""

    label: str
    config: Config | None
    """None for predictions that came from elsewhere."""
    runs: Sequence[RunFolder]
    evaluation: Evaluation | None
    validation: Scores = field(default_factory=dict)
    """In a sweep, these choose the setting that is looked at closely."""

    @property
    def scores(self) -> Scores:
        return self.evaluation.scores if self.evaluation else {}

    @property
    def protocol(self) -> str:
        """The entry's protocol. Outside predictions answer the questions of `causal`."""
        return self.config.protocol if self.config else "causal"

    @property
    def predictions(self) -> Sequence[Sequence[Prediction]]:
        return self.evaluation.predictions if self.evaluation else []


Models = Mapping[str, Sequence[Entry]]
"""By task, those that are looked at closely."""


def is_right(prediction: Prediction) -> bool:
    """Whether the task's score counts the prediction as right. A move is right whatever its items."""
    task, both = find_task(prediction.task), (prediction.answer, prediction.predicted)
    if isinstance(task, ChoiceTask) and prediction.answer is not None:
        return task.choice_in(both[0]) == task.choice_in(both[1])
    return both[0] == both[1]


@dataclass(frozen=True)
class Findings:
    kind: str
    folder: epath.Path
    entries: Sequence[Entry]
    official_split: str | None
    simulated: bool
    games: Mapping[str, Game] = field(default_factory=dict)
    why_no_games: str = ""
    notes: Sequence[str] = ()
    data_dir: str = ""
    """Where `games` are."""
    nested: Sequence[Scores] = ()
    """A sweep's scores by nested cross-validation."""
    chosen: Entry | None = None
    """The predictions behind those, unless a task was in two contests."""

    @cached_property
    def evaluation(self) -> Evaluation | None:
        """Any entry's evaluation, since they all share their split and their dataset."""
        return _first_evaluation(self.entries)

    @property
    def split(self) -> str | None:
        return self.evaluation.split if self.evaluation else None

    @cached_property
    def featured(self) -> dict[str, Entry]:
        """Each task's best entry, on validation where there is one: choosing on test would flatter it."""
        featured = {}
        for task in dict.fromkeys(task for entry in self.entries for task in entry.scores):
            rivals = [entry for entry in self.entries if task in entry.scores]
            scores = [headline(task, entry.validation.get(task) or entry.scores[task]) for entry in rivals]
            featured[task] = rivals[scores.index(max(scores))]
        return featured

    def for_comparison(self) -> dict[str, Entry]:
        """Each task's entry: the featured one, or the nested one where the scored games chose that."""
        entries = dict(self.featured)
        for task, entry in self.featured.items():
            if self.chosen and task in self.chosen.scores:
                entries[task] = self.chosen
            elif entry.evaluation and self.chose_on_scored_games(task):
                entries[task] = replace(
                    entry, evaluation=entry.evaluation.warned([_CHOSEN_ON_THE_SCORED_GAMES])
                )
        return entries

    def chose_on_scored_games(self, task: str) -> bool:
        rivals = [entry for entry in self.entries if task in entry.scores]
        return len(rivals) > 1 and (
            self.split == "validation" or not any(entry.validation for entry in rivals)
        )

    @cached_property
    def scored_games(self) -> list[Game]:
        """The scored games in order of name. The list is empty if the dataset is gone."""
        names = {one.game for entry in self.featured.values() for one in entry.predictions[0]}
        return [self.games[name] for name in sorted(names & self.games.keys())]

    def comparable(self, entry: Entry) -> bool:
        """Whether the paper's values were measured on the same questions, in the same way."""
        paper = entry.config is not None and entry.config.protocol == "paper"
        return paper and self.official_split == "2021" and self.split in SCORED_SPLITS


def gather(workdir: epath.PathLike, split: str | None, data_dir: epath.PathLike | None) -> Findings:
    if split is not None and split not in PREFERRED_SPLITS:
        raise MindCraftError(f"Unknown split {split!r}. {suggest(split, PREFERRED_SPLITS)}")
    folder = RunFolder(workdir)
    sweep = SweepResults.load(folder.path) if storage.exists(folder.path / SWEEP_FILE) else None
    nested, chosen = list[Scores](), None
    if sweep:
        kind, entries = "Sweep", _sweep_entries(folder.path, sweep, split, data_dir)
        if sweep.selection and split in (None, CROSSVAL):
            nested, chosen = _nested(folder, sweep, entries, data_dir)
    else:
        kind, entries = _single_entry(folder, split, data_dir)
    evaluation, runs = _first_evaluation(entries), [run for entry in entries for run in entry.runs]
    if evaluation is None and (split or not runs):
        raise no_scores(folder.path, split, sweeps=True)
    dataset, why_no_games = _dataset_of(evaluation, data_dir)

    # Any of these knows whether the split is the official one; a run's record, only for its own dataset.
    record = runs[0].record.dataset if runs else None
    if record and evaluation and record.fingerprint != evaluation.fingerprint:
        record = None
    source = dataset or sweep or record
    simulated = any(task["simulated"] for entry in entries for task in entry.scores.values())
    return Findings(
        kind,
        folder.path,
        entries,
        source.official_split if source else None,
        simulated or bool(source and source.simulated),
        {game.name: game for game in dataset.games()} if dataset else {},
        why_no_games,
        [note for note in sweep.notes() if note not in _SAID_ELSEWHERE] if sweep else [],
        str(storage.absolute(data_dir or evaluation.data_dir)) if evaluation else "",
        nested,
        chosen,
    )


def _first_evaluation(entries: Sequence[Entry]) -> Evaluation | None:
    return next((entry.evaluation for entry in entries if entry.evaluation), None)


def _sweep_entries(
    root: epath.Path, sweep: SweepResults, split: str | None, data_dir: epath.PathLike | None
) -> list[Entry]:
    split = split or next(iter(sweep.splits), None)
    entries = []
    for setting in sweep.settings:
        folder = RunFolder(root / setting.name)
        values = [_axis_label(key, value) for key, value in setting.values.items() if key != "task"]
        opened = {
            one: current_evaluation(folder, one, data_dir)
            for one in {split, "validation"}
            if one in setting.scores
        }
        evaluation, validation = opened.get(split), opened.get("validation")
        entries.append(
            Entry(
                printable(", ".join(values)) or _label(setting.config),
                setting.config,
                _runs(folder, evaluation),
                evaluation,
                validation.scores if validation else {},
            )
        )
    return entries


def _nested(
    folder: RunFolder, sweep: SweepResults, entries: Sequence[Entry], data_dir: epath.PathLike | None
) -> tuple[list[Scores], Entry | None]:
    for setting, entry in zip(sweep.settings, entries, strict=True):
        then, now = (
            {name: task["by_seed"] for name, task in one.items()}
            for one in (setting.scores.get(CROSSVAL, {}), entry.scores)
        )
        if then != now:
            raise MindCraftError(
                f"The nested scores in {folder.path} are out of date: {setting.name} has other scores now. "
                "Run the sweep again."
            )
    evaluation = current_evaluation(folder, CROSSVAL, data_dir)
    if evaluation is None or evaluation.source is None:
        return [selection.scores for selection in sweep.selection], None
    # The config tells only the protocol, which rivals share.
    first = next(iter(sweep.selection[0].chosen.values()))
    config = next(setting.config for setting in sweep.settings if setting.name == first)
    return [evaluation.scores], Entry(evaluation.source.name, config, [], evaluation)


def _axis_label(key: str, value: str) -> str:
    return value if key in ("core", "inputs", "protocol") else f"{key}={value}"


def _label(config: Config) -> str:
    return printable(Source.of_runs(config, {}).name)


def _single_entry(
    folder: RunFolder, split: str | None, data_dir: epath.PathLike | None
) -> tuple[str, list[Entry]]:
    if folder.holds_a_run():
        config = folder.record.config
        return "Run", [Entry(_label(config), config, [folder], current_evaluation(folder, split, data_dir))]
    evaluation = current_evaluation(folder, split, data_dir)
    if runs := _runs(folder, evaluation):
        kind = "Setting of a sweep" if runs[0].path.parent == folder.path else "Cross-validation"
        return kind, [Entry(_label(runs[0].record.config), runs[0].record.config, runs, evaluation)]
    label = printable(evaluation.source.name) if evaluation and evaluation.source else "Outside model"
    return "Outside predictions", [Entry(label, None, [], evaluation)]


def _runs(folder: RunFolder, evaluation: Evaluation | None) -> list[RunFolder]:
    """The seeds or folds that were scored. All of them, if nothing says which."""
    runs = folder.runs_in("seed", "fold") or folder.runs_in("seed")
    scored = evaluation.source.weights if evaluation and evaluation.source else runs
    return [runs[name] for name in scored if name in runs]


def _dataset_of(evaluation: Evaluation | None, data_dir: epath.PathLike | None) -> tuple[Dataset | None, str]:
    """The dataset that was scored, or the reason that it is missing."""
    if evaluation is None:
        return None, ""
    if dataset := scored_dataset(evaluation, data_dir):
        return dataset, ""
    return None, f"The scored dataset is no longer in {evaluation.data_dir}. Name it with --data-dir."
