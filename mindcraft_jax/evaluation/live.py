"""A trained model that follows a game as it happens."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from etils import epath

from mindcraft_jax.data.batch import Batch
from mindcraft_jax.data.encoding import ViewEncoder, Viewpoint
from mindcraft_jax.data.sizes import Size
from mindcraft_jax.encoders.inputs import feature_rows
from mindcraft_jax.errors import MindCraftError, suggest
from mindcraft_jax.evaluation.trained import TrainedModel
from mindcraft_jax.game.frames import to_frame
from mindcraft_jax.game.types import (
    PLAYERS,
    Belief,
    Game,
    Plan,
    PlanNode,
    Report,
    Utterance,
    Video,
    partner_of,
)
from mindcraft_jax.game.views import Question, View, normalise_text
from mindcraft_jax.game.vocabulary import KINDS, MATERIALS, WORDINGS
from mindcraft_jax.models.network import Weights
from mindcraft_jax.tasks.beliefs import TASKS
from mindcraft_jax.tasks.missing import OwnMissing, PartnerMissing, recipes_of
from mindcraft_jax.tasks.registry import answers_of, find_task

_FIRST_CAPACITY = 4096
_PLAN_TASKS = (OwnMissing.name, PartnerMissing.name)
_UNASKED = Belief("")


@dataclass(frozen=True)
class _Moment:
    """The model's state before `second`, and what has happened in that second so far."""

    state: Any
    capacity: int
    second: int = 0
    earlier: tuple[Utterance, ...] = ()
    """The chat before `second`, from which features are worked out."""
    video: Video | None = None
    lines: tuple[Utterance, ...] = ()
    typed: tuple[str, ...] = ()
    popups: tuple[Question, ...] = ()

    @property
    def chat(self) -> tuple[Utterance, ...]:
        return self.earlier + tuple(replace(line, second=self.second) for line in self.lines)


class LiveObserver:
    """Takes the seat of `player`, who holds `plan`. Seconds count from the game's start and never go back.

    A question is a `Belief` with no answer, in the wording that the *partner* is given.

    Args:
        workdir: The folder of a run that was trained under `causal`.
        player: The observer, 1 or 2.
        plan: The nodes of the observer's own plan.
    """

    def __init__(self, workdir: epath.PathLike, player: int, plan: Sequence[PlanNode] = ()) -> None:
        trained = TrainedModel(workdir)
        self._config, self._network = trained.config, trained.network
        if self._config.protocol != "causal" or self._config.predicts_agreement:
            raise MindCraftError(
                f"The run in {trained.folder.path} cannot be used live: a live model is trained under "
                "`causal`, on a player's own view."
            )
        self._viewpoint = Viewpoint.of(self._config)
        self._tasks = [task for task in self._config.task if find_task(task).at == "popup"]
        self._plan_tasks = [task for task in self._config.task if task in _PLAN_TASKS]
        self._check_parts(trained)
        if self._plan_tasks and not plan:
            raise MindCraftError("This model finds missing recipes, so it needs the observer's `plan`.")
        self._player = _checked_player(player)
        self._game = Game("live", 1, (), (), Plan(tuple(plan), tuple(plan), tuple(plan)))
        self._recipes = recipes_of(plan)
        self._weights = jax.device_put(trained.weights)
        self._text = trained.text_source()
        if self._text:
            self._text.load_model()
            trained.check_text(self._text.vectors([]))
        self._frames = trained.frame_cache()
        if self._frames:
            self._frames.load_model()
        self._step = jax.jit(self._traced_step)
        self._now = _Moment(self._network.model(self._weights).start(_FIRST_CAPACITY), _FIRST_CAPACITY)
        self._run(self._now)  # compiles before the game starts

    def see(self, second: int, frame: np.ndarray) -> None:
        """Takes an RGB frame of any size. A second keeps its first frame, and one with no frame is black."""
        frame = np.asarray(frame)
        if frame.dtype != np.uint8 or frame.ndim != 3 or frame.shape[2] != 3 or not frame.size:
            raise MindCraftError(
                f"A frame is uint8 RGB of (rows, columns, 3), not {frame.dtype} of {frame.shape}."
            )
        now = self._at(second)
        self._now = replace(now, video=now.video or Video.of(np.array([to_frame(frame)])))

    def hear(self, second: int, player: int, text: str) -> None:
        """Takes a line of chat from either player. A line from before the start counts at second 0."""
        line = Utterance(0, _checked_player(player), normalise_text(text))
        now = self._at(max(second, 0))
        self._now = replace(now, lines=(*now.lines, line), typed=(*now.typed, text))

    def record_popup(self, second: int, *, status: Belief, knowledge: Belief, task: Belief) -> None:
        """Records that the partner has just answered these questions. The model never sees the answers."""
        popup = self._popup({"status": status, "knowledge": knowledge, "task": task})
        now = self._at(second)
        self._now = replace(now, popups=(*now.popups, popup))

    def ask(
        self,
        second: int,
        *,
        status: Belief | None = None,
        knowledge: Belief | None = None,
        task: Belief | None = None,
    ) -> dict[str, dict[str, float]]:
        """Returns probabilities by task and answer, as if these questions popped up now.

        It does not change the observer.
        """
        given = {"status": status, "knowledge": knowledge, "task": task}
        asked = {kind: belief for kind, belief in given.items() if belief is not None}
        tasks = [name for name in self._tasks if (TASKS[name].kind in asked if name in TASKS else asked)]
        if not self._tasks:
            raise MindCraftError("This model answers no popups. Call missing_recipes().")
        if not tasks:
            raise MindCraftError(f"This model answers {', '.join(self._tasks)}: ask at least one of those.")
        popup, now = self._popup(asked), self._at(second)
        if popup not in now.popups:
            now = replace(now, popups=(*now.popups, popup))
        probabilities, row = jax.device_get(self._run(now)[1]), now.popups.index(popup)
        return {
            name: dict(zip(answers_of(name), probabilities[name][0, row].tolist(), strict=True))
            for name in tasks
        }

    def missing_recipes(self, second: int) -> dict[str, dict[str, float]]:
        """Predicts what was hidden at the start, from the game up to `second`. It changes nothing.

        `own_missing` has each `PRODUCT<INGREDIENT` that may be in a recipe which the observer lacks, and
        `partner_missing` each product whose recipe the partner may lack.
        """
        if not self._plan_tasks:
            raise MindCraftError("This model was trained for neither own_missing nor partner_missing.")
        probabilities, found = jax.device_get(self._run(self._at(second))[1]), {}
        for task in map(find_task, self._plan_tasks):
            row = dict(zip(task.answers, probabilities[task.name][0, -1].tolist(), strict=True))
            found[task.name] = {answer: row[answer] for answer in task.possible({"plan": self._recipes})}
        return found

    def _check_parts(self, trained: TrainedModel) -> None:
        refusal = f"The run in {trained.folder.path} cannot be used live"
        if not (self._tasks or self._plan_tasks):
            raise MindCraftError(
                f"{refusal}: the observer finds missing recipes and answers popups, and none of its tasks is "
                "at one."
            )
        if self._config.moves == "labelled":
            raise MindCraftError(f"{refusal}: it needs labelled moves. Train it with moves=predicted.")
        if self._config.beliefs != "none":
            raise MindCraftError(f"{refusal}: it was trained with `beliefs`, which only whole games have.")
        for feature in self._viewpoint.features:
            if feature.uses_video or not feature.live:
                raise MindCraftError(
                    f"{refusal}: its feature {feature.name} may need more than a live view has, which is the "
                    "observer, their plan, the steps and the chat so far. If it needs no more, set its "
                    "`live = True`."
                )

    def _at(self, second: int) -> _Moment:
        """Runs the model up to `second`, and returns that moment without changing the observer."""
        now = self._now
        if not hasattr(second, "__index__") or second < now.second:
            raise MindCraftError(
                f"The game is at second {now.second}; give a whole second from then on, not {second}."
            )
        while now.second < operator.index(second):
            now = _Moment(self._run(now)[0], now.capacity, now.second + 1, now.chat)
            if now.second == now.capacity:
                larger = self._network.model(self._weights).start(2 * now.capacity)
                now = replace(
                    now, state=jax.tree.map(_extended, now.state, larger), capacity=2 * now.capacity
                )
        return now

    def _run(self, moment: _Moment) -> tuple[Any, dict[str, jax.Array]]:
        vectors = self._text.vectors(moment.typed) if self._text else None
        game = replace(self._game, videos={"third": moment.video} if moment.video else {})
        view = View(game, self._player, moment.lines, moment.popups, moment.video, typed=moment.typed)
        size = Size(
            1, _padded_length(moment.lines, 8), _padded_length(moment.popups, 2), max(len(view.plan), 1)
        )
        encoder = ViewEncoder(self._viewpoint, vectors, frames=self._frames)
        batch = encoder.live_batch(view, size, self._features(moment))
        return jax.block_until_ready(self._step(self._weights, moment.state, batch, moment.second))

    def _features(self, moment: _Moment) -> dict[str, np.ndarray]:
        """Computes each feature's rows for this second from the game so far."""
        so_far = View(replace(self._game, seconds=moment.second + 1), self._player, moment.chat, (), None)
        first = {"step": moment.second, "utterance": len(moment.earlier)}
        return {
            one.name: feature_rows(one, so_far)[first[one.per] :]
            if one.per == "step" or moment.lines
            else np.zeros((0, one.width))
            for one in self._viewpoint.features
        }

    def _traced_step(self, weights: Weights, state: Any, batch: Batch, second: jax.Array) -> tuple[Any, dict]:
        with self._network.arithmetic():
            state, logits = self._network.model(weights).step(state, batch, second)
        tasks = (*self._tasks, *self._plan_tasks)
        return state, {name: find_task(name).probabilities(logits[name]) for name in tasks}

    def _popup(self, asked: dict[str, Belief]) -> Question:
        beliefs = (_checked_question(kind, asked[kind]) if kind in asked else _UNASKED for kind in KINDS)
        report = Report(0, partner_of(self._player), *beliefs)
        return Question(report.mirrored(), report)


def _checked_player(player: int) -> int:
    if player not in PLAYERS:
        raise MindCraftError(f"A player is 1 or 2, not {player!r}.")
    return player


def _checked_question(kind: str, belief: Belief) -> Belief:
    if not isinstance(belief, Belief) or belief.about not in WORDINGS:
        raise MindCraftError(f"The {kind} question is a Belief about 'self' or 'other', not {belief!r}.")
    if kind == "task":
        return Belief(belief.about)
    if belief.material not in MATERIALS:
        nearest = suggest(str(belief.material).upper(), MATERIALS)
        raise MindCraftError(
            f"The {kind} question is about an unknown material, {belief.material!r}. {nearest}"
        )
    return Belief(belief.about, belief.material)


def _padded_length(items: Sequence[object], multiple: int) -> int:
    return max(-(-len(items) // multiple), 1) * multiple


def _extended(leaf: jax.Array, larger: jax.Array) -> jax.Array:
    return jnp.pad(leaf, [(0, new - old) for old, new in zip(leaf.shape, larger.shape, strict=True)])
