"""A sweep's results, as stored in `sweep.json` and as a table. Imports no JAX."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Any, NamedTuple

from etils import epath

from mindcraft_jax import storage
from mindcraft_jax.config.config import Config
from mindcraft_jax.encoders.encoders import AUTO, POOLER
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.formats.fields import printable
from mindcraft_jax.own_files import refuse_foreign
from mindcraft_jax.runs.folder import SWEEP_FILE
from mindcraft_jax.runs.scores import CROSSVAL, SCORED_SPLITS
from mindcraft_jax.tasks.formatting import Cells, Column, number, rows_text, score_column
from mindcraft_jax.tasks.published import TABLE_2, Published
from mindcraft_jax.tasks.scores import Scores, headline
from mindcraft_jax.tasks.tables import (
    ENSEMBLE,
    OVER_GAMES,
    SCORE,
    SEEDS,
    TASK,
    VALUE,
    baseline_cells,
    baseline_titles,
    fails_release_check,
    metric_notes,
    metric_title,
    origin_notes,
    other_score_rows,
    score_table,
)

FORMAT_VERSION = 1
_NESTED = "The best setting's score without the bias of having chosen it, by nested cross-validation"
_BEST = Column("Best")
_PAPERS = Config()
_OF_THE_PAPERS_MODEL = ("model", "width", "plan", "camera", "features", "moves", "init_from", "train_games")


def published(config: Config, task: str) -> Published | None:
    """Returns the cell of the paper's Table 2 for a task, if the model is the paper's own."""
    pooled_bert = config.text_encoder.endswith("bert-large-uncased") and config.text_pooling in (AUTO, POOLER)
    like_the_paper = (
        all(getattr(config, key) == getattr(_PAPERS, key) for key in _OF_THE_PAPERS_MODEL)
        and (config.frame_encoder == _PAPERS.frame_encoder or not config.uses_video)
        and not config.options
        and config.drops_logits == config.carries_gradients == (config.protocol == "paper")
        and (pooled_bert or not config.uses_dialogue)
        and not config.trains_text
    )
    return TABLE_2.get((task, config.core, config.inputs)) if like_the_paper else None


def questions_of(config: Config) -> tuple:
    """Returns what decides a setting's questions and training games. Those that share it can be ranked."""
    return config.task, config.protocol, config.train_games


def refuse_foreign_sweep(root: epath.Path) -> None:
    refuse_foreign(root / SWEEP_FILE, ("format_version", "seeds", "official_split", "settings"))


@dataclass(frozen=True)
class SettingResult:
    name: str
    values: Mapping[str, str]
    config: Config
    seeds: Sequence[int]
    """Those that have finished."""
    scores: Mapping[str, Scores]
    """By split."""

    def mean(self, split: str) -> float:
        return fmean(headline(*task) for task in self.scores[split].items())


@dataclass(frozen=True)
class Selection:
    """The outcome of choosing among settings by nested cross-validation."""

    chosen: Mapping[str, str]
    """The setting for each fold."""
    scores: Scores


class _Row(NamedTuple):
    """One task of one setting, or the mean over the tasks of those that differ in nothing else."""

    title: str
    setting: SettingResult
    scores: Mapping[str, Sequence[tuple[str, Mapping[str, Any]]]]
    """By split: each task, with its scores."""

    def value(self, split: str) -> float | None:
        return _mean([headline(*task) for task in self.scores.get(split, ())])


@dataclass(frozen=True)
class SweepResults:
    seeds: int
    official_split: str | None
    simulated: bool
    settings: Sequence[SettingResult]
    failures: Mapping[str, str]
    folds: int | None = None
    selection: Sequence[Selection] = ()

    @property
    def splits(self) -> list[str]:
        """The splits that have scores. The first is reported in full, and the last ranks the settings."""
        return [
            split for split in (CROSSVAL, *SCORED_SPLITS) if any(split in one.scores for one in self.settings)
        ]

    @property
    def best(self) -> list[str]:
        """Of each group of settings with the same questions, the one with the highest mean over tasks."""
        rivals: dict[tuple, dict[str, float]] = {}
        for split in self.splits[-1:]:
            for setting in self.settings:
                if split in setting.scores:
                    rivals.setdefault(questions_of(setting.config), {})[setting.name] = setting.mean(split)
        return [max(means, key=means.__getitem__) for means in rivals.values()]

    @property
    def complete(self) -> bool:
        """Whether every seed of every setting has either finished or failed."""
        failed = {tuple(label.split("/")[:2]) for label in self.failures}
        finished = {(setting.name, f"seed{seed}") for setting in self.settings for seed in setting.seeds}
        return len(failed | finished) >= self.seeds * len(self.settings)

    def to_json(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, **asdict(self), "best": self.best}

    def save(self, root: epath.Path) -> None:
        refuse_foreign_sweep(root)
        storage.write_json(root / SWEEP_FILE, self.to_json())

    @classmethod
    def load(cls, root: epath.Path) -> "SweepResults":
        stored = storage.read_versioned(path := root / SWEEP_FILE, FORMAT_VERSION)
        try:
            configured = (one | {"config": Config.from_stored(one["config"])} for one in stored["settings"])
            facts = {key: stored[key] for key in ("seeds", "official_split", "simulated", "failures")}
            settings = [SettingResult(**one) for one in configured]
            selection = [Selection(**one) for one in stored.get("selection", ())]
            return cls(**facts, settings=settings, folds=stored.get("folds"), selection=selection)
        except (KeyError, TypeError) as error:
            raise MindCraftError(f"{path} is damaged ({error!r}). Run the sweep again.") from error

    def notes(self) -> list[str]:
        """Lists what to know about the games, the published values and the runs that are left out."""
        scored = (scores for one in self.settings for scores in one.scores.values())
        tasks = [{**task, "warnings": ()} for scores in scored for task in scores.values()]
        notes = [*origin_notes([{"simulated": self.simulated}, *tasks]), *self._paper_notes()]
        notes += self._idle_settings_notes()
        if waiting := sum(self.seeds - len(setting.seeds) for setting in self.settings):
            runs = "cross-validations" if self.folds else "runs"
            notes.append(
                f"{waiting} of {self.seeds * len(self.settings)} {runs} are not finished, and are left out."
            )
        return notes + [f"Failed: {run}: {cause}" for run, cause in self.failures.items()]

    def warnings(self) -> list[str]:
        """Lists the scores' warnings, each with the settings that it concerns unless that is all of them."""
        concerned: dict[str, dict[str, None]] = {}
        for setting in self.settings:
            for task in (task for scores in setting.scores.values() for task in scores.values()):
                for text in task.get("warnings", ()):
                    concerned.setdefault(text, {})[setting.name] = None
        scored = sum(bool(setting.scores) for setting in self.settings)
        return [
            text if len(names) == scored else f"{', '.join(names)}: {text}"
            for text, names in concerned.items()
        ]

    def _published(self, config: Config, task: str) -> Published | None:
        scored = (scores for one in self.settings for scores in one.scores.values())
        wrong_games = any(fails_release_check(scores.values()) for scores in scored)
        return None if self.folds or wrong_games else published(config, task)

    def _idle_settings_notes(self) -> list[str]:
        """Names settings that scored exactly alike, as those of `plan` do on games with no plan."""
        alike: dict[str, list[str]] = {}
        for setting in self.settings:
            tasks = [(name, task) for scores in setting.scores.values() for name, task in scores.items()]
            if tasks and all(task.get("log_loss") for _, task in tasks):
                figures = repr([(name, task["by_seed"], task["log_loss"]) for name, task in tasks])
                alike.setdefault(figures, []).append(setting.name)
        return [
            f"{' and '.join(names)} have the very same log loss, so what they differ in has no effect. "
            "The games may lack that input."
            for names in alike.values()
            if len(names) > 1
        ]

    def _paper_notes(self) -> list[str]:
        configs = [one.config for one in self.settings]
        configs = [one for one in configs if any(self._published(one, task) for task in one.task)]
        if not configs:
            return []
        used = f" (it is {self.official_split})" if self.official_split else ""
        notes = [
            "The split is the paper's official one."
            if self.official_split == "2021"
            else f"The split is not the paper's official one{used}: the published values are not comparable."
        ]
        if any(config.protocol != "paper" for config in configs):
            notes.append("The published values use the `paper` protocol; some or all of these runs do not.")
        if blank := {"on" if config.blank_cnn else "off" for config in configs if not config.uses_video}:
            notes.append(
                f"blank_cnn is {' and '.join(sorted(blank))}. Without V, the authors' runs correspond to on."
            )
        return notes

    def __str__(self) -> str:
        tasks = list(dict.fromkeys(task for setting in self.settings for task in setting.config.task))
        blocks, metric = list(self._blocks(tasks)), metric_title(tasks, short=True)
        rows = [(row, block) for block in blocks for row in block]
        main = [_names(row, block) | self._cells(row, block, metric) for row, block in rows]
        others = [{**_names(row, block), **cells} for row, block in rows if (cells := self._other_cells(row))]
        lines = [*self._legend(main), *metric_notes(tasks), *self.notes()]
        lines += [f"Warning: {text}" for text in self.warnings()]
        parts = [rows_text(main), rows_text(others), "\n".join(map(printable, lines))]
        return "\n\n".join(filter(None, [*parts, *map(_describe_selection, self.selection)]))

    def _blocks(self, tasks: Sequence[str]) -> Iterator[list[_Row]]:
        """Yields a block of rows for each task, and then a block of means."""
        alike: dict[tuple, list[_Row]] = {}
        for task in tasks:
            block = []
            for setting in (one for one in self.settings if task in one.config.task):
                scores = {split: [(task, one[task])] for split, one in setting.scores.items() if task in one}
                block.append(_Row(task, setting, scores))
                others = tuple(value for key, value in setting.values.items() if key != "task")
                alike.setdefault(others, []).append(block[-1])
            yield block
        shared = [
            task for task in tasks if all(task in [row.title for row in rows] for rows in alike.values())
        ]
        groups = [[row for row in rows if row.title in shared] for rows in alike.values()]
        yield [
            _Row(
                "mean" if shared == tasks else f"mean of {'+'.join(shared)}",
                min((row.setting for row in rows), key=lambda setting: len(setting.seeds)),
                {
                    split: [task for row in rows for task in row.scores[split]]
                    for split in self.splits
                    if all(split in row.scores for row in rows)
                },
            )
            for rows in groups
            if len(rows) == len(shared) > 1
        ]

    def _cells(self, row: _Row, block: Sequence[_Row], metric: str) -> dict[Column, Any]:
        setting, paper = row.setting, self._published(row.setting.config, row.title)
        cells: dict[Column, Any] = {SEEDS: len(setting.seeds), _BEST: "*" * self._leads(row, block)}
        for split in self.splits:
            tasks = row.scores.get(split, ())
            interval = tasks[0][1]["seed_interval"] if len(tasks) == 1 else None
            margin = f" ±{(interval[1] - interval[0]) / 2:.3f}" if interval else ""
            cells[Column(f"{split.title()} {metric}")] = number(row.value(split)) + margin
            cells[Column("Published", group=split)] = (
                paper and f"{getattr(paper, split):.3f} ±{getattr(paper, f'{split}_margin'):.3f}"
            )
        tasks = row.scores.get(self.splits[0], ()) if self.splits else ()
        titles = baseline_titles(scores for _, scores in tasks)
        baselines = [baseline_cells(scores, titles) for _, scores in tasks]
        cells[ENSEMBLE] = _mean([headline(name, scores.get("ensemble", {})) for name, scores in tasks])
        cells[OVER_GAMES] = tasks[0][1]["game_interval"] if len(tasks) == 1 else None
        for column in baselines[0] if baselines else ():
            cells[column] = _mean([one[column] for one in baselines])
        return cells

    def _other_cells(self, row: _Row) -> Cells:
        """Returns a task's other scores, such as its log loss, side by side. A row of means has none."""
        tasks = row.scores.get(self.splits[0], ()) if self.splits else ()
        figures = other_score_rows(tasks[0][1]) if len(tasks) == 1 else ()
        return {score_column(figure[SCORE]): figure[VALUE] for figure in figures}

    def _leads(self, row: _Row, block: Sequence[_Row]) -> bool:
        rivals = [
            one
            for one in block
            if questions_of(one.setting.config)[1:] == questions_of(row.setting.config)[1:]
        ]
        values = [(one.value(split), one) for split in self.splits[-1:] for one in rivals]
        scored = [(value, one) for value, one in values if value is not None]
        return len(scored) > 1 and max(scored, key=lambda pair: pair[0])[1] is row

    def _legend(self, rows: Sequence[Cells]) -> Iterator[str]:
        if any(row[_BEST] for row in rows):
            basis = self.splits[-1]
            bias = "" if basis == "validation" else " Being the highest of several, it is optimistic."
            yield f"* marks the highest {basis} score.{bias}"
        if any(row[ENSEMBLE] is not None for row in rows):
            yield "± is a 95% interval over seeds. An ensemble averages the seeds' probabilities."
        if len(self.splits) > 1:
            yield f"Columns that name no split are for the {self.splits[0]} split."


def _names(row: _Row, block: Sequence[_Row]) -> dict[Column, Any]:
    values = {Column(key): value for key, value in row.setting.values.items() if key != "task"}
    several = len({one.setting.values.get("task") for one in block}) > 1
    return {TASK: row.title, **values, Column("Trained on"): row.setting.values.get("task", "") * several}


def _mean(values: Sequence[Any]) -> float | None:
    return fmean(values) if values and None not in values else None


def _describe_selection(selection: Selection) -> str:
    folds: dict[str, list[str]] = {}
    for fold, name in selection.chosen.items():
        folds.setdefault(name, []).append(fold)
    chosen = "; ".join(f"{name} for fold {', '.join(some)}" for name, some in folds.items())
    return (
        f"{_NESTED}:\n{score_table(selection.scores)}\nChosen without the scored fold: {printable(chosen)}."
    )
