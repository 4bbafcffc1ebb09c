"""What every task provides: targets, loss, decoding, metric and baselines. See `docs/extending.md`."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.views import View

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

NO_TARGET = -1
PLACES = ("popup", "utterance", "view", "tenth")
"""Where a task can be predicted."""
STAGES = tuple(f"{share}%" for share in range(0, 101, 10))
"""The places of `tenth`: how much of the game has been seen. The last gives the task's score."""

Answer = str | tuple[str, ...]


@dataclass(frozen=True)
class Case:
    """One thing to predict: one task at one step of one player's view.

    Attributes:
        game: The game's name.
        view: The observer, 1 or 2.
        step: The second at which it is predicted.
        task: The task's name.
        about: The wording, `self` or `other`, given to the person whose answer is predicted. It is empty if
            nobody was asked, and one of `STAGES` for a task that is predicted at each tenth of a game.
        material: The material that was asked about, if any.
        answer: The right answer, or None if it is not known.
        human: The other player's answer to the same popup, where that is a guess at `answer`.
        simulated: Whether the game is simulated.
        context: What `Task.context` gave for the view.
    """

    game: str
    view: int
    step: int
    task: str
    about: str
    material: str | None
    answer: Answer | None
    human: str | None
    simulated: bool
    context: Any = field(default=None, kw_only=True, hash=False)


Fold = tuple[Sequence[Case], Sequence[Case]]
"""The cases that a baseline learns from, and those that it is scored on."""
Guesses = Sequence[Answer | None]
"""A baseline's answer to each scored case. It is not scored on those where it has None."""
Ratios = Mapping[str, tuple[float, float]]
"""By a score's name, what one case adds above the line and below it."""


class Task:
    """Something to predict, with its targets, loss, metric and baselines. It is made with no arguments.

    To predict one answer out of several, subclass `ChoiceTask`, which needs much less.

    Attributes:
        at: Where it is predicted, one of `PLACES`.
        answers: A name for each of a model's logits.
        target_shape: The shape of one encoded answer.
        metric: The score's key in JSON. Higher is better.
        wordings: The values of `Case.about` by which scores are broken down.
        name: What a config calls it. It is set when the task is loaded.
    """

    at: str = "popup"
    answers: tuple[str, ...]
    target_shape: tuple[int, ...] = ()
    metric: str = "score"
    wordings: tuple[str, ...] = ()
    name: str

    @property
    def title(self) -> str:
        return type(self).__name__

    # Targets

    def right_answers(self, view: View) -> Sequence[Answer | None]:
        """Returns an answer for each of `view.questions`, `view.utterances` or `STAGES`, or one in all."""
        raise self._lacks("right_answers")

    def context(self, view: View) -> Any:
        """Returns what `decode` and `baselines` need to know of the view, as plain JSON values."""
        return None

    def encode(self, answer: Any) -> ArrayLike:
        """Encodes a right answer as integers of `target_shape`. NO_TARGET stands for what is unknown."""
        raise self._lacks("encode")

    def steps(self, view: View) -> list[int]:
        """Returns the step of each place."""
        if self.at == "popup":
            return [question.step for question in view.questions]
        if self.at == "tenth":
            return [(view.steps - 1) * stage // (len(STAGES) - 1) for stage in range(len(STAGES))]
        return [line.second for line in view.utterances] if self.at == "utterance" else [view.steps - 1]

    def cases(self, view: View) -> list[Case]:
        given = self.right_answers(view)
        if given is None or isinstance(given, str):
            raise MindCraftError(f"{self.name}'s right_answers must give a list, such as [{given!r}].")
        steps, answers = self.steps(view), list(given)
        if len(answers) != len(steps):
            raise MindCraftError(
                f"{self.name} is predicted at each {self.at}, so it needs {len(steps)} right answers for "
                f"player {view.observer} in {view.game.name}, but gave {len(answers)}."
            )
        try:  # as stored predictions will give it back
            context = json.loads(json.dumps(self.context(view)))
        except TypeError as error:
            raise MindCraftError(f"{self.name}'s context must be plain JSON values: {error}.") from error
        game, simulated = view.game.name, view.game.simulated
        abouts = STAGES if self.at == "tenth" else [""] * len(steps)
        return [
            Case(game, view.observer, step, self.name, about, None, answer, None, simulated, context=context)
            for step, about, answer in zip(steps, abouts, map(self.checked_answer, answers), strict=True)
        ]

    def checked_answer(self, answer: object) -> Answer | None:
        """Turns a list or a set into a tuple, so that an answer is the same after it is stored."""
        if answer is None or isinstance(answer, str):
            return answer
        if isinstance(answer, list | tuple | set | frozenset) and all(isinstance(one, str) for one in answer):
            return tuple(answer if isinstance(answer, list | tuple) else sorted(answer))
        raise MindCraftError(f"An answer of {self.name} is a string or several strings, not {answer!r}.")

    # Training and decoding. Those that take arrays are traced by JAX.

    def counted(self, targets: Int[Array, "view place ..."], keys: PRNGKeyArray) -> Bool[Array, "view place"]:
        """Marks the places that count in this update's loss. `keys` has a random key for each view."""
        return (targets != NO_TARGET).any(tuple(range(2, targets.ndim)))

    def loss(
        self, logits: Float[Array, "view place answer"], targets: Int[Array, "view place ..."]
    ) -> Float[Array, "view place"]:
        """Returns each place's loss, which must be finite even where the place is not counted."""
        raise self._lacks("loss")

    def probabilities(self, logits: Float[Array, "view place answer"]) -> Float[Array, "view place answer"]:
        raise self._lacks("probabilities")

    def possible(self, context: Any) -> Sequence[str]:
        """Lists the answers whose probabilities a prediction keeps."""
        return self.answers

    def decode(self, probabilities: Mapping[str, float], context: Any) -> Any:
        """Turns probabilities into the predicted answer."""
        raise self._lacks("decode")

    # Scoring

    def tally(self, right: Any, predicted: Any) -> ArrayLike:
        """Numbers for one case, which are added up over cases. So games can be resampled for an interval."""
        raise self._lacks("tally")

    def score(self, total: np.ndarray) -> float:
        """Computes the metric from the sum of tallies."""
        raise self._lacks("score")

    def baselines(self, training: Sequence[Case], scored: Sequence[Case]) -> Mapping[str, Guesses | None]:
        """Returns each baseline's guesses, or None for one that `training` cannot support."""
        return {}

    def ratios(self, case: Case, predicted: Any) -> Ratios:
        """Returns extra metrics by name. Each is a (numerator, denominator) pair, summed over cases."""
        return {}

    def details(self, totals: Float[np.ndarray, "seed ..."]) -> dict[str, Any]:
        """Returns more to report in JSON, from each seed's sum of tallies."""
        return {}

    def total(self, pairs: Iterable[tuple[Any, Any]]) -> np.ndarray:
        """Adds up the tallies of (right answer, predicted answer) pairs."""
        return np.sum([np.asarray(self.tally(*pair)) for pair in pairs], 0)

    def seed_scores(self, totals: Float[np.ndarray, "seed ..."]) -> Float[np.ndarray, " seed"]:
        return np.array([self.score(total) for total in totals], float)

    def baseline_scores(self, folds: Sequence[Fold]) -> dict[str, float | None]:
        """Returns each baseline's score, pooled over folds, or None where the data cannot support it."""
        return {
            name: float(self.score(self.total((case.answer, guess) for case, guess in pairs)))
            if pairs
            else None
            for name, pairs in self.baseline_guesses(folds).items()
        }

    def baseline_guesses(self, folds: Sequence[Fold]) -> dict[str, list[tuple[Case, Answer | None]]]:
        """Pairs all folds' cases with each baseline's guesses. It has none if a fold cannot support it."""
        guessed = [(scored, self.baselines(training, scored)) for training, scored in folds]

        def pooled(name: str) -> list[tuple[Case, Answer | None]]:
            pairs = []
            for scored, baselines in guessed:
                guesses = baselines.get(name)
                if guesses is None and scored:
                    return []
                if len(guesses or ()) != len(scored):
                    raise MindCraftError(
                        f"{self.name}'s baseline {name} needs a guess for each of {len(scored)} scored "
                        f"cases, but gave {len(guesses or ())}."
                    )
                for case, guess in zip(scored, guesses or (), strict=True):
                    if guess is not None:
                        pairs.append((case, self.checked_answer(guess)))
            return pairs

        names = dict.fromkeys(name for _, baselines in guessed for name in baselines)
        return {name: pooled(name) for name in names}

    def _lacks(self, method: str) -> MindCraftError:
        return MindCraftError(f"The task {self.name} needs a method {method}(): see docs/extending.md.")
