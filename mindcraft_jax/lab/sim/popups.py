"""The paired questions, and a scripted player's answers to them."""

from mindcraft_jax.game.types import Belief, Plan, Report
from mindcraft_jax.game.vocabulary import NOT_SURE, WORDINGS
from mindcraft_jax.lab.sim.habits import Habits
from mindcraft_jax.lab.sim.mind import Mind
from mindcraft_jax.lab.sim.player import Answers
from mindcraft_jax.lab.sim.randomness import StableRandom

_SLIP = 0.06
_DOUBT = 0.02


def random_popup(plan: Plan, second: int, rng: StableRandom) -> tuple[Report, Report]:
    """Draws player 1's questions and player 2's, unanswered."""
    status, knowledge = (Belief(rng.pick(WORDINGS), rng.pick(plan.full).material) for _ in range(2))
    first = Report(second, 1, status, knowledge, Belief(rng.pick(WORDINGS)))
    return first, first.mirrored()


def answers_from(popup: Report, mind: Mind, habits: Habits, rng: StableRandom) -> Answers:
    """Answers `popup` from a script's `mind` and `habits`, with slips drawn from `rng`."""
    return Answers(
        _with_slips(_status(popup.status, mind, habits), rng),
        _with_slips(_knowledge(popup.knowledge, mind, habits, rng), rng),
        _task(popup.task, mind, habits, rng) or NOT_SURE,
    )


def _status(question: Belief, mind: Mind, habits: Habits) -> str:
    assert question.material
    made = mind.made if question.about == "self" else mind.partner_made
    if not habits.shares_credit:
        return _yes_if(question.material in made)
    # A generous player counts what either has made, and what either is busy with.
    return _yes_if(mind.exists(question.material) or question.material in (mind.task, mind.claimed()))


def _knowledge(question: Belief, mind: Mind, habits: Habits, rng: StableRandom) -> str:
    material = question.material
    assert material
    if question.about == "self":
        return _yes_if(mind.knows(material))
    if material in mind.partner_knows:
        return _yes_if(mind.partner_knows[material])
    if rng.happens(habits.caution):
        return "MAYBE"
    # One whose own plan has gaps suspects gaps in the partner's, in other places.
    has_gaps = any(node.hidden for node in mind.seen.plan)
    return _yes_if(not (has_gaps and material in mind.given and rng.happens(0.8)))


def _own_task(mind: Mind, habits: Habits, rng: StableRandom) -> str | None:
    """Returns the task that the player reports. With empty hands, a cautious player may report none."""
    return None if not mind.seen.me.holding and rng.happens(habits.caution / 3) else mind.task


def _partner_task(mind: Mind, habits: Habits, rng: StableRandom) -> str | None:
    believed, left = mind.partner_task(), mind.unmade()
    if believed is None:
        return _guess(left, habits, rng)
    # The more is left to make, the less a clue settles. A block in plain sight settles most.
    doubt = (1 - 1 / max(len(left), 1)) * (0.3 if mind.partner_carries() else 0.8)
    if rng.happens(doubt):
        return _guess(left, habits, rng)
    uses = [product for product in left if believed in mind.recipes.get(product, ())]
    return rng.pick(uses) if uses and habits.names_product else believed


def _guess(left: list[str], habits: Habits, rng: StableRandom) -> str | None:
    return rng.pick(left) if left and rng.happens((1 - habits.caution) / 2) else None


def _task(question: Belief, mind: Mind, habits: Habits, rng: StableRandom) -> str | None:
    left = mind.unmade()
    if len(left) == 1 and not rng.happens(habits.caution):
        # With only the goal left, any trip is plainly for it.
        return left[0]
    return (_own_task if question.about == "self" else _partner_task)(mind, habits, rng)


def _with_slips(answer: str, rng: StableRandom) -> str:
    if rng.happens(_DOUBT):
        return "MAYBE"
    return _yes_if(answer == "NO") if rng.happens(_SLIP) else answer


def _yes_if(condition: bool) -> str:
    return "YES" if condition else "NO"
