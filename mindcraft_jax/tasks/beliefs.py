"""The paper's nine tasks: for each kind of question, the partner's answer, one's own, and their agreement."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from mindcraft_jax.game.views import Question, View
from mindcraft_jax.game.vocabulary import ANSWERS, KINDS, POPUP_SECONDS, WORDINGS, answer_class
from mindcraft_jax.tasks.choice import ChoiceTask
from mindcraft_jax.tasks.f1 import Confusion, confusion_matrix, weighted_f1
from mindcraft_jax.tasks.task import Case, Guesses

if TYPE_CHECKING:
    import numpy as np
    from jaxtyping import Array, PRNGKeyArray

AGREEMENT_ANSWERS = ("DISAGREE", "AGREE")
# The authors thin out the commoner class of each agreement task: (that class, the share kept).
THINNED = {"status": (1, 2 / 3), "knowledge": (1, 5 / 6), "task": (0, 5 / 6)}
_LAST_POPUPS = (1, 2, 4)
_KIND_TITLES = {"status": "Task status", "knowledge": "Knowledge", "task": "Current task"}
_SUBJECT_TITLES = {"partner": "", "own": " (own answer)", "agree": " (agreement)"}


class BeliefTask(ChoiceTask):
    """One kind of question, and whose answer is wanted: `partner`, `own`, or whether they `agree`."""

    wordings = WORDINGS

    def __init__(self, kind: str, subject: str) -> None:
        self.kind, self.subject = kind, subject
        self.name = kind if subject == "partner" else f"{subject}_{kind}"
        self.answers = AGREEMENT_ANSWERS if subject == "agree" else ANSWERS[kind]

    @property
    def title(self) -> str:
        return _KIND_TITLES[self.kind] + _SUBJECT_TITLES[self.subject]

    def target(self, question: Question) -> int | None:
        """Returns the right class, or None if an answer that it needs was not given."""
        answers = (report.belief(self.kind).answer for report in (question.own, question.partner))
        own, partner = (None if answer is None else answer_class(self.kind, answer) for answer in answers)
        if self.subject == "agree":
            return None if own is None or partner is None else int(own == partner)
        return own if self.subject == "own" else partner

    def right_answers(self, view: View) -> list[str | None]:
        return [self._answer(question) for question in view.questions]

    def cases(self, view: View) -> list[Case]:
        return [self.case(view, question) for question in view.questions]

    def case(self, view: View, question: Question) -> Case:
        belief = (question.own if self.subject == "own" else question.partner).belief(self.kind)
        human = None
        if self.subject != "agree" and question.own.player != question.partner.player:
            human = self._answer(Question(question.partner, question.own))
        place = (view.game.name, view.observer, question.step, self.name)
        return Case(*place, belief.about, belief.material, self._answer(question), human, view.game.simulated)

    def counted(self, targets: Array, keys: PRNGKeyArray) -> Array:
        import jax

        answered = super().counted(targets, keys)
        if self.subject != "agree":
            return answered
        common, share = THINNED[self.kind]
        keys = jax.vmap(jax.random.fold_in, (0, None))(keys, KINDS.index(self.kind))
        drawn = jax.vmap(lambda key: jax.random.bernoulli(key, share, targets.shape[1:]))(keys)
        return answered & (drawn | (targets != common))

    def decode(self, probabilities: Mapping[str, float], context: Any) -> str | None:
        """Picks the likeliest answer, or None if there are no probabilities."""
        return super().decode(probabilities, context) if probabilities else None

    def tally(self, right: str, predicted: str | None) -> Confusion:
        """Counts one answer in a confusion matrix. The last column is for no answer, which is wrong."""
        return confusion_matrix([(right, predicted)], (*self.answers, None))

    def details(self, totals: Confusion) -> dict[str, Any]:
        counts = totals.sum(0)
        details = super().details(totals) | {"confusion": counts[:-1, :-1].tolist()}
        return details | ({"no_answer": int(counts[:, -1].sum())} if counts[:, -1].any() else {})

    def seed_scores(self, totals: Confusion) -> np.ndarray:
        return weighted_f1(totals)  # all seeds at once, since a bootstrap calls this thousands of times

    def baselines(self, training: Sequence[Case], scored: Sequence[Case]) -> Mapping[str, Guesses | None]:
        return {
            **super().baselines(training, scored),
            "prior": self.most_frequent(training, scored, _wording_and_period, lambda case: case.about),
            "human": [case.human for case in scored],
        }

    def _answer(self, question: Question) -> str | None:
        target = self.target(question)
        return None if target is None else self.answers[target]


def _wording_and_period(case: Case) -> tuple[str, int]:
    """Groups a case by wording and period: the first popup, the second, the next two, or any later."""
    return case.about, sum(round(case.step / POPUP_SECONDS) > last for last in _LAST_POPUPS)


TASKS = {
    task.name: task for task in (BeliefTask(kind, subject) for subject in _SUBJECT_TITLES for kind in KINDS)
}
