"""Turns views into padded arrays."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from etils import epath

from mindcraft_jax.config.config import Config
from mindcraft_jax.data.batch import Batch, Example
from mindcraft_jax.data.sizes import Size
from mindcraft_jax.encoders.cache import TextCache, TextVectors
from mindcraft_jax.encoders.inputs import Feature, feature_rows, find_features
from mindcraft_jax.encoders.tokens import TextTokens
from mindcraft_jax.encoders.vision import FrameCache
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.one_hots import PLAN_ROW_WIDTH, QUESTION_WIDTH, plan_rows, question_vector
from mindcraft_jax.game.types import FRAME_SHAPE, PLAYERS, Game, Video
from mindcraft_jax.game.views import View, make_view
from mindcraft_jax.tasks.beliefs import TASKS
from mindcraft_jax.tasks.registry import find_task, in_order
from mindcraft_jax.tasks.task import NO_TARGET, STAGES, Task

if TYPE_CHECKING:
    from mindcraft_jax.encoders.tunable import TunableEncoder

TextSource: TypeAlias = "TextCache | TunableEncoder"


def text_source(config: Config, cache_dir: epath.PathLike | None, *, read_only: bool = True) -> TextSource:
    """Opens what turns a run's chat into arrays: the cache of vectors, or a trained encoder's tokenizer."""
    if not config.trains_text:
        return TextCache(config.text_encoder, cache_dir, config.text_pooling, read_only=read_only)
    from mindcraft_jax.encoders.tunable import TunableEncoder

    return TunableEncoder(config.text_encoder, config.text_pooling)


@dataclass(frozen=True)
class Viewpoint:
    """The settings that decide what a model is shown. Runs that agree on them can share encoded views."""

    protocol: str
    text_encoder: str | None
    camera: str | None
    plan: bool
    agreement: bool
    normalises_over_steps: bool
    tasks: tuple[Task, ...]
    features: tuple[Feature, ...]
    text_pooling: str
    frame_model: str | None
    beliefs: str
    trains_text: bool

    @classmethod
    def of(cls, config: Config) -> "Viewpoint":
        # A run of any of the paper's tasks gets the targets of all nine, so that such runs agree.
        tasks = in_order([*config.task, *TASKS]) if TASKS.keys() & config.task else config.task
        return cls(
            config.protocol,
            config.text_encoder if config.uses_dialogue else None,
            config.camera if config.uses_video else None,
            config.plan,
            config.predicts_agreement,
            (config.uses_video or config.blank_cnn) and not config.frame_model,
            tuple(map(find_task, tasks)),
            find_features(config.features),
            config.text_pooling,
            config.frame_model,
            config.beliefs,
            config.trains_text,
        )

    @property
    def has_pixels(self) -> bool:
        """Whether a batch holds frames. With a pretrained frame encoder, it holds vectors instead."""
        return bool(self.camera) and not self.frame_model

    @property
    def lists_utterances(self) -> bool:
        """Whether a batch says when each line was said. Without D, only a task or feature can need it."""
        needs = [task.at for task in self.tasks] + [feature.per for feature in self.features]
        return self.text_encoder is not None or "utterance" in needs

    def views(self, games: Iterable[Game]) -> list[View]:
        """Returns the views that have something to predict. Agreement takes one view a game."""
        observers = PLAYERS[:1] if self.agreement else PLAYERS
        views = (make_view(game, observer, self.protocol) for game in games for observer in observers)
        return [view for view in views if any(task.steps(view) for task in self.tasks)]

    def texts(self, views: Iterable[View]) -> set[str]:
        return {text for view in views for text in _typed(view)}

    def video(self, view: View) -> Video | None:
        return view.game.videos.get("third") if self.camera == "third" else view.video


@dataclass(frozen=True)
class ViewEncoder:
    """Turns views into the arrays that a viewpoint allows."""

    viewpoint: Viewpoint
    vectors: TextVectors | TextTokens | None
    training: bool = False
    frames: FrameCache | None = None

    @property
    def text_width(self) -> int:
        return 0 if self.vectors is None else self.vectors.width

    def size(self, view: View) -> Size:
        return Size.fitting(*self.unpadded_size(view))

    def unpadded_size(self, view: View) -> Size:
        nodes = len(view.game.plan.full) if view.game.plan else 0
        return Size(self.steps(view), len(self._utterances(view)), len(self._questions(view)), nodes)

    def blank(self, size: Size) -> Example:
        """Returns a batch of one empty view. It has no effect on a loss or on running statistics."""

        def zeros(dtype: type, *shape: int) -> np.ndarray:
            return np.zeros((1, *shape), dtype)

        def features(per: str, rows: int) -> dict[str, np.ndarray]:
            chosen = (feature for feature in self.viewpoint.features if feature.per == per)
            return {feature.name: zeros(np.float32, rows, feature.width) for feature in chosen}

        text = tokens = token_mask = None
        if isinstance(self.vectors, TextTokens):
            tokens, token_mask = (
                zeros(kind, size.utterances, self.vectors.length) for kind in (np.int32, bool)
            )
        elif self.vectors is not None:
            text = zeros(np.float32, size.utterances, self.vectors.width)

        batch = Batch._make(
            (
                zeros(bool, size.steps),
                zeros(np.int32),
                zeros(np.uint8, size.steps, *FRAME_SHAPE) if self.viewpoint.has_pixels else None,
                zeros(bool, size.utterances),
                zeros(np.int32, size.utterances),
                zeros(np.float32, size.utterances, 2),
                text,
                zeros(bool, size.questions),
                zeros(np.int32, size.questions),
                zeros(np.float32, size.questions, QUESTION_WIDTH),
                zeros(np.float32, 3, size.nodes, PLAN_ROW_WIDTH),
                zeros(np.int32, 3),
                features("step", size.steps),
                features("utterance", size.utterances),
                None if self.frames is None else zeros(np.float32, size.steps, self.frames.width),
                tokens,
                token_mask,
            )
        )
        places = {"popup": size.questions, "utterance": size.utterances, "view": 1, "tenth": len(STAGES)}
        targets = {
            task.name: zeros(np.int32, places[task.at], *task.target_shape) + NO_TARGET
            for task in self.viewpoint.tasks
        }
        return Example._make((batch, targets))

    def encode(self, view: View, size: Size | None = None) -> Example:
        """Returns a batch of one view, with its targets."""
        example = self.blank(size or self.size(view))
        rows = {feature.name: feature_rows(feature, view) for feature in self.viewpoint.features}
        self._fill_batch(example.batch, view, rows)
        for task in self.viewpoint.tasks:
            _fill(example.targets[task.name], [_target(task, case.answer) for case in task.cases(view)])
        return example

    def live_batch(self, view: View, size: Size, features: Mapping[str, np.ndarray]) -> Batch:
        """Encodes a view of one step, with no targets. Its features are given, as they need the past."""
        batch = self.blank(size).batch
        self._fill_batch(batch, view, features)
        return batch

    def _fill_batch(self, batch: Batch, view: View, features: Mapping[str, np.ndarray]) -> None:
        steps = self.steps(view)
        _fill(batch.step_mask, [True] * steps)
        _fill(batch.game_steps[None], [view.steps if self.viewpoint.protocol == "paper" else 0])
        if batch.frames is not None and (video := self.viewpoint.video(view)):
            _fill(batch.frames, video.load()[:steps])
        if self.frames is not None:
            _fill(batch.frame_vectors, self.frames.vectors(self.viewpoint.video(view), steps))

        lines = self._utterances(view)
        _fill(batch.utterance_mask, [True] * len(lines))
        _fill(batch.utterance_step, [line.second for line in lines])
        if self.vectors is not None:
            _fill(batch.speaker, [(line.player == 2, line.player == 1) for line in lines])
            rows = [self.vectors[text] for text in _typed(view)[: len(lines)]]
            if batch.tokens is None or batch.token_mask is None:
                _fill(batch.text, rows)
            else:
                for at, row in enumerate(rows):
                    _fill(batch.tokens[:, at], row)
                    _fill(batch.token_mask[:, at], [True] * len(row))

        questions = self._questions(view)
        _fill(batch.question_mask, [True] * len(questions))
        _fill(batch.question_step, [question.step for question in questions])
        _fill(batch.question, [question_vector(question.own, question.partner) for question in questions])

        for name, array in batch.step_features.items():
            _fill(array, features[name][:steps])
        for name, array in batch.utterance_features.items():
            _fill(array, features[name][: len(lines)])

        if self.viewpoint.plan and (plan := view.game.plan):
            plans = (plan.full, plan.player1, plan.player2)
            shown = [
                nodes if self.viewpoint.agreement or at == view.observer else ()
                for at, nodes in enumerate(plans)
            ]
            _fill(batch.plan_nodes, [len(nodes) for nodes in shown])
            for at, nodes in enumerate(shown):
                _fill(batch.plan[:, at], plan_rows(nodes))

    def steps(self, view: View) -> int:
        # Steps after the last prediction matter only to batch norm's statistics, in training.
        predicted_at = [step for task in self.viewpoint.tasks for step in task.steps(view)]
        if not predicted_at or (self.training and self.viewpoint.normalises_over_steps):
            return view.steps
        return max(predicted_at) + 1

    def tokens(self, view: View) -> int:
        """Counts the tokens of the view's chat that a batch holds."""
        if not isinstance(self.vectors, TextTokens):
            return 0
        return sum(len(self.vectors[text]) for text in _typed(view)[: len(self._utterances(view))])

    def _utterances(self, view: View) -> list:
        steps = self.steps(view) if self.viewpoint.lists_utterances else 0
        return [line for line in view.utterances if line.second < steps]

    def _questions(self, view: View) -> list:
        steps = self.steps(view)
        return [question for question in view.questions if question.step < steps]


def _typed(view: View) -> Sequence[str]:
    return view.typed or [line.text for line in view.utterances]


def _target(task: Task, answer: object) -> np.ndarray:
    if answer is None:
        return np.full(task.target_shape, NO_TARGET)
    target = np.asarray(task.encode(answer))
    if target.shape != task.target_shape or (target != target.astype(np.int32)).any():
        raise MindCraftError(
            f"{task.name} must encode an answer as whole numbers of its target_shape, {task.target_shape}, "
            f"but {answer!r} became {target.tolist()}."
        )
    return target


def _fill(array: object, rows: Sequence | np.ndarray) -> None:
    if len(rows):
        np.asarray(array)[0, : len(rows)] = rows
