"""Gathers what a run, a sweep, a cross-validation or a folder of outside scores has to report."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import inf

from etils import epath

from mindcraft_jax import storage
from mindcraft_jax.config.config import Config
from mindcraft_jax.data.dataset import Dataset
from mindcraft_jax.errors import MindCraftError, suggest
from mindcraft_jax.evaluation.evaluate import current_evaluation
from mindcraft_jax.experiments.seed_table import SWEEP_FILE, SweepResults
from mindcraft_jax.game.formats.display import printable
from mindcraft_jax.game.formats.origin import NOT_MINECRAFT_NOTE
from mindcraft_jax.game.types import Game
from mindcraft_jax.reports.pages.document import Look
from mindcraft_jax.reports.pages.drawing import model_looks
from mindcraft_jax.runs.folder import RunFolder
from mindcraft_jax.runs.lookup import PREFERRED_SPLITS, no_scores, scored_dataset
from mindcraft_jax.runs.scores import CROSSVAL, SCORED_SPLITS, Evaluation, Source
from mindcraft_jax.tasks.choice import ChoiceTask
from mindcraft_jax.tasks.predictions import Prediction
from mindcraft_jax.tasks.registry import find_task
from mindcraft_jax.tasks.scores import Scores, headline, select
from mindcraft_jax.tasks.tables import HINDSIGHT_NOTE, SIMULATED_NOTE, metric_title
from mindcraft_jax.tasks.task import Answer, Case

_CHOSEN_ON_THE_SCORED_GAMES = "The scores are optimistic: this setting won its sweep on these same games."
_SAID_ELSEWHERE = (SIMULATED_NOTE, NOT_MINECRAFT_NOTE, HINDSIGHT_NOTE)


@dataclass(frozen=True)
class Entry:
    """One model, with its seeds and folds."""

    label: str
    """Its name in every table and figure. A sweep's entries for different tasks may share one."""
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

    def answers(self, task: str) -> list[Prediction]:
        """Returns the first seed's scored predictions, in an order that is the same for every model."""
        return sorted(select(self.predictions[0], task), key=question_key)


Models = Mapping[str, list[Entry]]
"""By task."""


def question_key(case: Case) -> tuple:
    return case.game, case.task, case.view, case.step, case.answer


def choice_of(prediction: Prediction) -> Answer | None:
    """Returns the part of the predicted answer that is scored. Two models disagree if this differs."""
    task, predicted = find_task(prediction.task), prediction.predicted
    return task.choice_in(predicted) if isinstance(task, ChoiceTask) else predicted


def is_right(prediction: Prediction) -> bool:
    """Checks whether the task's score counts a prediction as right. A move is right whatever its items."""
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
    sides: Mapping[str, str] = field(default_factory=dict)
    """For several folders side by side: what each one holds, by its name."""

    @cached_property
    def evaluation(self) -> Evaluation | None:
        """Any entry's evaluation, since they all share their split and their dataset."""
        return _first_evaluation(self.entries)

    @property
    def split(self) -> str | None:
        return self.evaluation.split if self.evaluation else None

    @property
    def split_name(self) -> str:
        return "pooled folds" if self.split == CROSSVAL else f"{self.split} split"

    @property
    def where(self) -> str:
        """The end of a title, which names the split."""
        return where_scored(self.split)

    def axis_label(self, task: str) -> str:
        return f"{metric_title([task])}, {self.split_name}"

    @property
    def is_sweep(self) -> bool:
        return self.kind == "Sweep"

    @cached_property
    def models(self) -> Models:
        """Every model that has scores. All tables and figures are made from this list."""
        tasks = dict.fromkeys(task for entry in self.entries for task in entry.scores)
        return {task: [entry for entry in self.entries if task in entry.scores] for task in tasks}

    @cached_property
    def featured(self) -> dict[str, Entry]:
        """Each task's best entry."""
        return {task: self.contests(task)[0][0] for task in self.models}

    @property
    def close_up(self) -> Models:
        """The models that get detailed figures. A sweep has too many, so it shows each task's best."""
        return {task: [entry] for task, entry in self.featured.items()} if self.is_sweep else self.models

    def contests(self, task: str) -> list[list[Entry]]:
        """Groups a task's models by the questions that they answered, with the best first.

        They are ranked on validation where there is one, since choosing on test would flatter the best.
        """
        groups = defaultdict(list)
        for entry in sorted(
            self.models[task], key=lambda one: -headline(task, one.validation.get(task) or one.scores[task])
        ):
            groups[tuple(map(question_key, entry.answers(task)))].append(entry)
        return list(groups.values())

    @cached_property
    def looks(self) -> dict[str, Look]:
        """Each model's colour, marker and dashes, which it keeps in every figure and in the viewer."""
        # A curve over the number of training games looks like its largest model, so those come first.
        entries = sorted(self.entries, key=lambda one: -((one.config and one.config.train_games) or inf))
        return model_looks(entry.label for entry in entries)

    def legend(self, names: Iterable[str]) -> dict[str, Look]:
        return {name: self.looks[name] for name in names}

    def for_comparison(self) -> dict[str, Entry]:
        """Returns each task's featured entry, or the nested one where the scored games chose that."""
        entries = dict(self.featured)
        for task, entry in self.featured.items():
            if self.chosen and task in self.chosen.scores:
                entries[task] = self.chosen
            elif entry.evaluation and self.chose_on_scored_games(task):
                entries[task] = replace(
                    entry, evaluation=entry.evaluation.with_warnings([_CHOSEN_ON_THE_SCORED_GAMES])
                )
        return entries

    def chose_on_scored_games(self, task: str) -> bool:
        rivals = self.models[task]
        unvalidated = self.split == "validation" or not any(entry.validation for entry in rivals)
        return self.is_sweep and len(rivals) > 1 and unvalidated

    @cached_property
    def scored_games(self) -> list[Game]:
        """The scored games in order of name. The list is empty if the dataset is gone."""
        names = {one.game for entry in self.featured.values() for one in entry.predictions[0]}
        return [self.games[name] for name in sorted(names & self.games.keys())]

    def comparable(self, entry: Entry) -> bool:
        """Checks whether the paper's values were measured on the same questions, in the same way."""
        paper = entry.config is not None and entry.config.protocol == "paper"
        return paper and self.official_split == "2021" and self.split in SCORED_SPLITS


def where_scored(split: str | None) -> str:
    return "pooled over folds" if split == CROSSVAL else f"on the {split} split"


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
    # Settings that differ only in their task share a name, unless some task would then have it twice.
    trained = Counter(task for tasks in {setting.config.task for setting in sweep.settings} for task in tasks)
    unnamed = ["task"] if max(trained.values(), default=1) == 1 else []
    entries = []
    for setting in sweep.settings:
        folder = RunFolder(root / setting.name)
        values = [_axis_label(key, value) for key, value in setting.values.items() if key not in unnamed]
        opened = {
            one: current_evaluation(folder, one, data_dir)
            for one in {split, "validation"}
            if one in setting.scores
        }
        evaluation, validation = opened.get(split), opened.get("validation")
        entries.append(
            Entry(
                printable(", ".join(values)) or model_name(setting.config),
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
    if key == "train_games" and value == "0":
        value = "all"
    return value if key in ("core", "inputs", "protocol") else f"{key}={value}"


def model_name(config: Config) -> str:
    return printable(Source.of_runs(config, {}).name)


def _single_entry(
    folder: RunFolder, split: str | None, data_dir: epath.PathLike | None
) -> tuple[str, list[Entry]]:
    if folder.holds_a_run():
        config = folder.record.config
        return "Run", [
            Entry(model_name(config), config, [folder], current_evaluation(folder, split, data_dir))
        ]
    evaluation = current_evaluation(folder, split, data_dir)
    if runs := _runs(folder, evaluation):
        kind = "Setting of a sweep" if runs[0].path.parent == folder.path else "Cross-validation"
        return kind, [Entry(model_name(runs[0].record.config), runs[0].record.config, runs, evaluation)]
    label = printable(evaluation.source.name) if evaluation and evaluation.source else "Outside model"
    return "Outside predictions", [Entry(label, None, [], evaluation)]


def _runs(folder: RunFolder, evaluation: Evaluation | None) -> list[RunFolder]:
    """Lists the seeds or folds that were scored, or all of them if nothing says which."""
    runs = folder.runs_in("seed", "fold") or folder.runs_in("seed")
    scored = evaluation.source.weights if evaluation and evaluation.source else runs
    return [runs[name] for name in scored if name in runs]


def _dataset_of(evaluation: Evaluation | None, data_dir: epath.PathLike | None) -> tuple[Dataset | None, str]:
    """Returns the dataset that was scored, or the reason that it is missing."""
    if evaluation is None:
        return None, ""
    if dataset := scored_dataset(evaluation, data_dir):
        return dataset, ""
    return None, f"The scored dataset is no longer in {evaluation.data_dir}. Name it with --data-dir."
