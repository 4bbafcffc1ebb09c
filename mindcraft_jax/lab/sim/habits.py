"""How one scripted player differs from another."""

from dataclasses import dataclass

from mindcraft_jax.lab.sim.randomness import StableRandom


@dataclass(frozen=True)
class Habits:
    """How a scripted player behaves, drawn once for each player and game."""

    pause: float
    """The usual length of a stop to read the plan, in seconds."""
    talk: float
    """Scales the chance of every line that the work does not call for."""
    full_names: float
    names_product: bool
    """Says that they are making the product, not the mined block that they fetch for it."""
    shares_credit: bool
    """Takes "made" to cover what either player has made or begun."""
    caution: float
    """The chance of MAYBE or NOT_SURE rather than a guess."""


def random_habits(rng: StableRandom, practice: float) -> Habits:
    """Draws a player's habits. `practice`, from 0 to 1, is how well the pair know the game."""
    return Habits(
        pause=rng.uniform(0.8, 1.2) * 8.5 / (0.15 + practice),
        talk=rng.uniform(0.4, 1.7),
        full_names=rng.uniform(0.0, 0.8),
        names_product=rng.happens(0.3),
        shares_credit=rng.happens(0.5),
        caution=rng.uniform(0.2, 0.7),
    )
